"""Keeps Alembic's autogenerate from dropping Semel's tables, which are in none of the app's models."""

from ._dialects.mysql import MYSQL

__all__ = ["include_name"]


def include_name(name: str | None, type_: str, parent_names: object) -> bool:
    """Pass this as `include_name` to `context.configure`, or call it from a filter of your own."""
    if type_ == "table":
        return name not in MYSQL.tables()
    return (type_, name) != ("schema", "semel")
