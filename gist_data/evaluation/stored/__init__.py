"""What a results folder holds. Each stored format has one module, which alone knows its older versions."""
