"""Gives a command the options that `Settings` states, so that none is stated twice.

`Settings` is slow to import. So such a command is only listed at first, and gets its options once it is chosen.
"""

import inspect
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Union, get_args, get_origin

import typer

Given = dict[str, Any]  # settings by name, as the command line gave them


@dataclass(frozen=True)
class CommandWithSettings:
    """The function's first parameter gets the settings. Its other parameters are ordinary arguments and options."""

    function: Callable[..., None]
    setting_names: tuple[str, ...]  # where this is empty, all that the function does not declare itself

    def for_listing(self) -> Callable[..., None]:
        """Returns a stand-in with the command's name and help."""
        return self._named_like_the_command(lambda: None)

    def with_options(self) -> Callable[..., None]:
        """Returns a function whose signature shows Typer the command's own parameters and its settings."""
        from gist_data.evaluation.settings import Settings

        _, *parameters = inspect.signature(self.function).parameters.values()
        declared = {parameter.name for parameter in parameters}
        names = [name for name in self.setting_names or Settings.model_fields if name not in declared]

        def command(**arguments: Any) -> None:
            settings = {name: arguments.pop(name) for name in names}
            self.function({name: value for name, value in settings.items() if value is not None}, **arguments)

        parameters += map(_parameter_for, names)
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return self._named_like_the_command(command)

    def _named_like_the_command(self, function: Callable[..., None]) -> Callable[..., None]:
        function.__name__ = self.function.__name__
        function.__doc__ = self.function.__doc__
        return function


def takes_settings(*names: str) -> Callable[[Callable[..., None]], CommandWithSettings]:
    """Marks a command that takes these settings as options, or all settings where none is named."""
    return lambda function: CommandWithSettings(function, names)


def _parameter_for(name: str) -> inspect.Parameter:
    from gist_data.evaluation.settings import Settings, flag_of, option_of

    field, option = Settings.model_fields[name], option_of(name)
    value_type, default, help_text = _plain_type(field.annotation), field.default, option.help
    if get_origin(value_type) is dict:  # it is typed as NAME=VALUE again and again, or as one text of JSON
        value_type = list[str] if option.is_repeated else str
        default = None
    if get_origin(value_type) is list:
        value_type = list[str]
    if option.default_in_words:
        help_text += f" [default: {option.default_in_words}]"
        default = None
    if default is None:
        value_type = value_type | None
    typer_option = typer.Option(option.flag or flag_of(name), metavar=option.metavar, help=help_text)
    annotation = Annotated[value_type, typer_option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _plain_type(annotation: Any) -> Any:
    """Strips `| None` and pydantic's checks, which run later and give better messages than Typer's."""
    if get_origin(annotation) in (Union, types.UnionType, Annotated):
        return _plain_type(get_args(annotation)[0])
    return annotation
