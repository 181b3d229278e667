"""The dashboard and the API reference. They contain no data, so they require no key."""

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles

from ... import dashboard
from ..access import Role
from ..routing import create_router

SWAGGER_STATIC_PATH = "docs/static"

dashboard_router = create_router(Role.ANONYMOUS, "dashboard")
reference_router = APIRouter()

_ASSETS = StaticFiles(directory=dashboard.ASSET_DIRECTORY)


@dashboard_router.get("/", include_in_schema=False)
def get_dashboard_page() -> Response:
    return Response(dashboard.PAGE_HTML, headers=dashboard.HEADERS, media_type="text/html")


@dashboard_router.get("/assets/{name}", include_in_schema=False)
async def get_asset(request: Request, name: str) -> Response:
    response = await _ASSETS.get_response(name, request.scope)
    response.headers.update(dashboard.HEADERS)
    return response


@reference_router.get("/docs", include_in_schema=False)
async def get_reference_page(request: Request) -> Response:
    # Relative URLs work under any path prefix.
    root = "../" if request.scope["raw_path"].endswith(b"/") else "./"
    return get_swagger_ui_html(
        title=f"{request.app.title} API",
        openapi_url=f"{root}openapi.json",
        swagger_js_url=f"{root}{SWAGGER_STATIC_PATH}/swagger-ui-bundle.js",
        swagger_css_url=f"{root}{SWAGGER_STATIC_PATH}/swagger-ui.css",
        swagger_favicon_url=f"{root}{SWAGGER_STATIC_PATH}/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
