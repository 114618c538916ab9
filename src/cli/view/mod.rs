//! The `view` subcommand: an HTTP server for the explorer, on the loopback interface.

mod explorer;
mod inspect;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use explorer::Explorer;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::args::ViewArgs;
use super::error::{CommandError, Result};
use super::{print_diagnostic, print_output};
use crate::{Error, StepRegistry};

const MAX_BODY_BYTES: usize = 1 << 16;
const SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; frame-ancestors 'none'";
/// The path, content type and contents of each file of the page.
const STATIC_FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/main.js", "text/javascript", include_str!("page/main.js")),
    ("/camera.js", "text/javascript", include_str!("page/camera.js")),
    ("/controls.js", "text/javascript", include_str!("page/controls.js")),
];

type SharedExplorer = Arc<Mutex<Explorer>>;

pub(super) fn run_view(args: &ViewArgs, registry: &StepRegistry) -> Result<()> {
    let explorer = Explorer::new(&args.world, &args.read_options, registry)?;
    let address = format!("{}:{}", Ipv4Addr::LOCALHOST, args.port.unwrap_or(0));
    let to_error = Error::from_stream_error(Path::new(&address));
    let listener = TcpListener::bind(&address).map_err(&to_error)?;
    let port = listener.local_addr().map_err(&to_error)?.port();
    listener.set_nonblocking(true).map_err(&to_error)?;
    print_output(format_args!("http://127.0.0.1:{port}/\n"))?;
    print_diagnostic("open this URL in a browser; press Ctrl-C to stop the server");
    // One thread handles requests sequentially, and each handler uses the rayon pool.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(&to_error)?;
    let server = async {
        axum::serve(tokio::net::TcpListener::from_std(listener)?, build_router(explorer, port)).await
    };
    Ok(runtime.block_on(server).map_err(&to_error)?)
}

fn build_router(explorer: Explorer, port: u16) -> Router {
    let mut router = Router::new();
    for (path, content_type, text) in STATIC_FILES {
        router = router.route(path, get(move || async move { ([(CONTENT_TYPE, content_type)], text) }));
    }
    router
        .route("/version", build_route(|explorer, ()| Ok(Json(explorer.poll_version()))))
        .route("/recipe", build_route(|explorer, ()| explorer.describe_recipe().map(Json)))
        .route("/world", build_route(|explorer, settings| explorer.describe_world(&settings).map(Json)))
        .route(
            "/picture",
            build_route(|explorer, request| {
                Ok(([(CONTENT_TYPE, "image/png")], explorer.render_picture(request)?))
            }),
        )
        .route("/cell", build_route(|explorer, request| explorer.describe_cell(&request).map(Json)))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(port, validate_host))
        .with_state(Arc::new(Mutex::new(explorer)))
}

/// Wraps `handler` in a route that accepts only a POST with a JSON body, which browsers do not allow cross-origin.
/// An error becomes a 422 response with the message and the id of the step that caused it.
fn build_route<Body: DeserializeOwned + Send + 'static, Output: IntoResponse + 'static>(
    handler: fn(&mut Explorer, Body) -> Result<Output>,
) -> MethodRouter<SharedExplorer> {
    post(move |State(explorer): State<SharedExplorer>, Json(body): Json<Body>| async move {
        match handler(&mut explorer.lock().unwrap_or_else(PoisonError::into_inner), body) {
            Ok(output) => output.into_response(),
            Err(error) => {
                let step_id = match &error {
                    CommandError::Library(Error::Recipe { location, .. }) => location.step.as_deref(),
                    CommandError::Library(Error::NoFloor {
                        cause: crate::NoFloorError { step_id: step, .. },
                        ..
                    }) => Some(&**step),
                    _ => None,
                };
                (
                    StatusCode::UNPROCESSABLE_ENTITY,
                    Json(json!({ "error": error.to_string(), "step": step_id })),
                )
                    .into_response()
            }
        }
    })
}

/// Rejects a request unless its `Host` is `127.0.0.1` or `localhost` with `port`, which prevents DNS rebinding.
/// Adds the security and cache headers to every other response.
async fn validate_host(State(port): State<u16>, request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let (host_name, host_port) = host.split_once(':').unwrap_or((host, "80"));
    if !["127.0.0.1", "localhost"].contains(&host_name) || host_port.parse() != Ok(port) {
        return (StatusCode::FORBIDDEN, format!("invalid Host header: open http://127.0.0.1:{port}/\n"))
            .into_response();
    }
    let headers = [
        (CONTENT_SECURITY_POLICY, SECURITY_POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, next.run(request).await).into_response()
}
