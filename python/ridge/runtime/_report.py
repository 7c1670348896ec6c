"""The report of a tuning, as a dict and as a page."""

import html
from collections.abc import Callable
from typing import Any


class Report(dict[str, Any]):
    """A tuning in the form of `ridge tune --json`. A notebook shows it as the HTML report."""

    order: list[int]
    """For each of `configs`, its position in the list that was tuned."""

    def __init__(self, entries: dict[str, Any], write_html: Callable[[], str]) -> None:
        super().__init__(entries)
        self._write_html = write_html

    def to_html(self) -> str:
        """The page that `--html` writes."""
        return self._write_html()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and names apart from the notebook's.
        return (
            '<iframe sandbox="allow-scripts" title="Ridge report" '
            'style="width: 100%; height: 56rem; border: 0" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe>'
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The page needs the kernel itself, so copies and pickles are plain dicts.
        return dict, (dict(self),)
