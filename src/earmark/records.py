"""Results that turn into a DataFrame, and show as a table in a notebook."""

import dataclasses
from collections.abc import Iterable, Mapping
from html import escape
from itertools import islice
from typing import Any

from earmark.errors import EarmarkError

_MOST_SHOWN = 40


class Tabular:
    def table_rows(self) -> Iterable[Mapping[str, Any]]:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError:
            raise EarmarkError("A DataFrame needs pandas. Run: pip install pandas") from None
        return pandas.DataFrame(list(self.table_rows()))

    def _repr_html_(self) -> str:
        rows = list(islice(self.table_rows(), _MOST_SHOWN + 1))
        lines = [[f"<th>{escape(key)}</th>" for key in (rows[0] if rows else ["nothing"])]]
        for row in rows[:_MOST_SHOWN]:
            lines.append([f"<td>{escape(f'{v:.3f}' if isinstance(v, float) else str(v))}</td>" for v in row.values()])
        lines += [["<td>...</td>"]] * (len(rows) > _MOST_SHOWN)
        return "<table>" + "".join(f"<tr>{''.join(cells)}</tr>" for cells in lines) + "</table>"


class Records[T](Tabular, list[T]):
    """A list of dataclasses. A field that is a dictionary gives a column for each key."""

    def table_rows(self) -> Iterable[Mapping[str, Any]]:
        for record in self:
            values = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}  # type: ignore[arg-type]
            plain = {key: value for key, value in values.items() if not isinstance(value, dict)}
            inner = [(key, *item) for key in values.keys() - plain.keys() for item in values[key].items()]
            yield plain | {f"{key}:{name}" if name in plain else name: value for key, name, value in inner}
