"""What people see: messages, progress bars and pages."""
