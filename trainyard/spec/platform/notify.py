"""Who is told of runs and hosts, and how."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from trainyard.common.api.notify import Event
from trainyard.spec.secret import Secret
from trainyard.spec.values import AnyPort, HostName, Line, Name, Section, Text


def _mail_address(text: str) -> str:
    if not re.fullmatch(r"[-\w.+'=]+@[-\w.]+", text, re.ASCII):
        raise ValueError(f"{text!r} is not a mail address. Write NAME@DOMAIN, and nothing else")
    return text


MailAddress = Annotated[Text, AfterValidator(_mail_address)]


class Receiver(Section):
    webhook: Secret | None = None
    """A secret: the URL to which each notice is posted as JSON."""
    slack: Secret | None = None
    """A secret: the URL of an incoming webhook that takes Slack's format."""
    mail: list[MailAddress] = Field(default_factory=list)
    """Addresses to write to, through `smtp`."""
    events: Annotated[list[Event], Field(min_length=1)] | None = None
    """The events to report. Default: everything, or with `teams` or `people` all that concerns runs."""
    teams: list[Name] = Field(default_factory=list)
    """Only the runs of these teams or namespaces. Default: all."""
    people: list[Name] = Field(default_factory=list)
    """Only the runs of these people. Default: all."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.webhook, self.slack, self.mail))) != 1:
            raise ValueError("needs exactly one of `webhook`, `slack` and `mail`. Give each its own receiver")
        return self


class Smtp(Section):
    host: HostName
    """The mail server."""
    sender: MailAddress
    """The address that mails come from."""
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    """How the connection is encrypted."""
    port: AnyPort | None = None
    """The server's port. Default: 587, or 465 with `implicit`, or 25 with `none`."""
    user: Line | None = None
    """For a server that asks for a login."""
    password: Secret | None = None
    """A secret."""

    @model_validator(mode="after")
    def _has_safe_login(self) -> Self:
        if self.user and not self.password:
            command = "pulumi config set --secret --path trainyard:cluster.notify.smtp.password"
            raise ValueError(f"has a `user` and no `password`. Set it with `{command}`")
        if self.password and not self.user:
            raise ValueError("has a `password` and no `user`. Add it")
        if self.password and self.tls == "none":
            raise ValueError("would send its password in clear text. Set `tls`, or remove the login")
        return self


class Notify(Section):
    receivers: dict[Name, Receiver] = Field(default_factory=dict)
    smtp: Smtp | None = None
    ca: Line | None = None
    """A PEM file with an authority that signs the receivers' certificates, besides the public ones."""

    @model_validator(mode="after")
    def _can_send_mail(self) -> Self:
        if not self.smtp and (name := next((name for name, each in self.receivers.items() if each.mail), None)):
            raise ValueError(f"the receiver {name} gets mail, and there is no `smtp`. Add its `host` and `sender`")
        return self
