"""For job modules: a group of parameters that becomes a script's options."""

from pydantic import BaseModel


class Options(BaseModel, extra="forbid", frozen=True, defer_build=True):
    """A base class for a job module's parameters, which refuses unknown keys."""

    def options(self) -> list[str]:
        """Returns a `--key=value` option for each field that is not None."""
        return [f"--{key.replace('_', '-')}={value}" for key, value in self.model_dump(exclude_none=True).items()]
