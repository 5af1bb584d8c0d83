"""The start screen: open a table, reopen or delete earlier work, and quit."""

import shutil

from starlette.responses import Response

from attrsel.app.context import Context
from attrsel.app.inspections import clear_caches, start_inspection
from attrsel.app.pages import render_page, send_location
from attrsel.app.saved_studies import list_studies
from attrsel.io.examples import list_local_examples
from attrsel.utils.exceptions import InputError, get_choice


def show_home(context: Context) -> Response:
    workspace = context.app.workspace
    return render_page(
        context,
        "home.html",
        examples=list_local_examples(),
        drafts=workspace.list_drafts(),
        studies=list_studies(workspace),
    )


def open_file(context: Context) -> Response:
    table_id = context.app.workspace.add_file(context.upload_path, context.get_query("name"))
    start_inspection(context.app.workspace, table_id)
    return send_location(context.build_url("tables", table_id))


def open_example(context: Context) -> Response:
    name = context.request.path_params["name"]
    get_choice(list_local_examples(), name, "example")
    table_id = context.app.workspace.add_example(name)
    return send_location(context.build_url("tables", table_id))


def delete_table(context: Context) -> Response:
    if any(job.record.table_id == context.table_id for job in context.app.jobs.list_active_jobs()):
        raise InputError("A study of this table is running. Cancel it first.")
    clear_caches()
    context.app.workspace.delete_table(context.table_id)
    return send_location(context.build_url())


def delete_study(context: Context) -> Response:
    shutil.rmtree(context.study.directory)
    return send_location(context.build_url())


def stop_server(context: Context) -> Response:
    context.app.stop_server()
    return render_page(context, "stopped.html")
