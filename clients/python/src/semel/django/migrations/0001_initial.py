from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

import semel
from semel._dialects import find_dialect


def make_schema(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    # Django runs each migration on each of a project's databases, and some of those may be of another kind.
    if find_dialect(schema_editor.connection.vendor):
        semel.migrate(schema_editor.connection)


class Migration(migrations.Migration):
    initial = True
    # Going back keeps the ledger, since a key that is forgotten can run again.
    operations = (migrations.RunPython(make_schema, reverse_code=migrations.RunPython.noop),)
