"""The table of routes. Each handler takes a `Context`, and runs on a thread."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from attrsel.app.context import AppState, Context
from attrsel.app.jobs import JobQueue
from attrsel.app.pages import render_page
from attrsel.app.routes import data, estimate, home, keep, new_rows, result, run
from attrsel.app.worker import describe_error
from attrsel.app.workspace import NotFoundError, Workspace
from attrsel.data.limits import MAX_LINE_BYTES, check_bytes
from attrsel.utils.exceptions import InputError, record_suggestions

Handler = Callable[[Context], Response]

MAX_JSON_BYTES = MAX_LINE_BYTES  # enough for every column name of a header
PAGES: dict[str, Handler] = {
    "/": home.show_home,
    "/tables/{table}": data.show_columns,
    "/tables/{table}/run": run.show_select_form,
    "/tables/{table}/compare": run.show_compare_form,
    "/studies/{study}": result.show_study,
    "/studies/{study}/figures/{index:int}": result.send_figure,
    "/studies/{study}/estimate": estimate.show_form,
    "/studies/{study}/estimate/file": new_rows.send_estimates,
    "/studies/{study}/keep": keep.show_downloads,
    "/studies/{study}/files/{name}": keep.send_file,
    "/studies/{study}/exports/{name}": keep.send_export,
}
ACTIONS: dict[str, Handler] = {
    "/quit": home.stop_server,
    "/examples/{name}": home.open_example,
    "/tables/{table}/choices": data.update_choices,
    "/tables/{table}/run": run.start_select,
    "/tables/{table}/compare": run.start_compare,
    "/tables/{table}/delete": home.delete_table,
    "/studies/{study}/cancel": result.cancel_study,
    "/studies/{study}/subset": run.start_subset,
    "/studies/{study}/estimate": estimate.update_case,
    "/studies/{study}/delete": home.delete_study,
}
UPLOADS: dict[str, Handler] = {
    "/tables": home.open_file,
    "/tables/{table}/files/{keyword}": run.store_option_file,
    "/studies/{study}/estimate/file": new_rows.store_rows,
}


def create_application(
    workspace: Workspace, jobs: JobQueue, token: str, stop_server: Callable[[], None]
) -> Starlette:
    state = AppState(workspace, jobs, token, stop_server)
    routes: list[Route | Mount] = []
    for method, handlers in ("GET", PAGES), ("POST", ACTIONS), ("PUT", UPLOADS):
        routes += [_create_route(state, method, *item) for item in handlers.items()]
    # The report's style sheet is beside its templates.
    static_files = StaticFiles(
        packages=[("attrsel.app", "static"), ("attrsel.report", "templates")]
    )
    return Starlette(routes=[*routes, Mount("/static", static_files)])


def _create_route(state: AppState, method: str, path: str, handler: Handler) -> Route:
    async def handle_request(request: Request) -> Response:
        context = Context(state, request)
        with ExitStack() as stack:
            context.suggestions = stack.enter_context(record_suggestions())
            try:
                if method == "PUT":
                    directory = state.workspace.create_temporary_directory()
                    context.upload_path = Path(stack.enter_context(directory), "upload")
                    await _save_upload(request, context.upload_path)
                else:
                    context.body = await request.body()
                return await run_in_threadpool(handler, context)
            except ClientDisconnect:
                return Response(status_code=400)
            except HTTPException:  # from the limit on a body's size
                raise
            except Exception as error:
                return _render_error(context, error)

    max_bytes = None if method == "PUT" else MAX_JSON_BYTES
    return Route(path, handle_request, methods=[method], max_body_size=max_bytes)


async def _save_upload(request: Request, path: Path) -> None:
    check_bytes(int(request.headers.get("content-length", 0)))
    with path.open("wb") as file:
        async for chunk in request.stream():
            check_bytes(file.tell() + len(chunk))
            file.write(chunk)


def _render_error(context: Context, error: Exception) -> Response:
    status = 400 if isinstance(error, InputError) else 500
    status = 404 if isinstance(error, NotFoundError) else status
    return render_page(context, "error.html", status, message=describe_error(error))
