"""Where notifications go. An address is a secret, so messages and logs know it only by its number."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from oddlot._monitor.config.desk import Notifications
from oddlot._monitor.errors import OddlotError

logging.getLogger("apprise").propagate = False  # Its warnings quote hosts and paths.


class Notice(NamedTuple):
    title: str
    body: str
    is_urgent: bool = False


class Address:
    def __init__(self, number: int, url: str) -> None:
        import apprise  # Slow to load, and most commands send nothing.

        self.number = number
        self._service = apprise.Apprise(
            asset=apprise.AppriseAsset(
                app_id="oddlot", app_desc="oddlot", async_mode=False, image_url_mask="", image_url_logo=""
            )
        )
        if not self._service.add(url):
            raise OddlotError(
                f"Notification address {number} is not a URL that Apprise can use. "
                "Write one such as mailtos://user:password@example.org or slack://…, with special characters %-escaped."
            )

    def __str__(self) -> str:
        return f"address {self.number} ({self._service[0].service_name})"

    def send(self, message: Notice) -> bool:
        """As plain text, which Apprise escapes for services that would read markup."""
        kind = "failure" if message.is_urgent else "info"
        return bool(self._service.notify(message.body, message.title, kind, body_format="text"))


def read_addresses(settings: Notifications) -> list[Address]:
    urls = [url.get_secret_value() for url in settings.urls]
    if name := settings.urls_env:
        if not os.environ.get(name, "").strip():
            raise OddlotError("Set the environment variable that `notifications.urls_env` names, to one or more URLs.")
        urls += os.environ[name].split()
    if path := settings.urls_file:
        try:
            lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
        except (OSError, UnicodeError):
            raise OddlotError("Cannot read the file that `notifications.urls_file` names, as text.") from None
        urls += [line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#")]
    if not urls:
        raise OddlotError("There is no address to notify. Set `notifications.urls_env`, `urls_file` or `urls`.")
    return [Address(number, url) for number, url in enumerate(urls, 1)]
