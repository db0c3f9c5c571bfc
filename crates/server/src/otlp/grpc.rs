//! OTLP over gRPC. Messages pass through as bytes, so that they are decoded as those over HTTP are.

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use bytes::{Buf, BufMut};
use mcpd_otlp::{Encoding, Export};
use tonic::codec::{Codec, CompressionEncoding, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::server::Grpc;
use tonic::{Code, Status};

use super::{Exported, grpc_code, store};
use crate::app::App;
use crate::error::{ApiError, Refused};
use crate::extract::named_project;

pub async fn export(app: App, export: Export, request: Request) -> Response {
    let mut grpc = Grpc::new(RawBytes)
        .accept_compressed(CompressionEncoding::Gzip)
        .max_decoding_message_size(app.telemetry.limits().max_request_bytes);
    let too_large = app.budget.too_large();
    let (headers, uri) = (request.headers().clone(), request.uri().clone());
    let handle = tower::service_fn(move |message: tonic::Request<Vec<u8>>| {
        let (app, project) = (app.clone(), named_project(&headers, &uri));
        async move {
            let (body, mut memory) = (message.into_inner(), app.budget.reservation());
            let stored = async {
                memory.grow_to(body.len()).await?;
                store(&app, Exported { export, encoding: Encoding::Protobuf, project: project?, body }, memory).await
            };
            stored.await.map(tonic::Response::new).map_err(|error| {
                app.metrics.note_refusal(error.code());
                Status::new(grpc_code(&error), error.message)
            })
        }
    });
    let response = grpc.unary(handle, request).await;
    // tonic does not name the limit, and gives a code that exporters retry for ever.
    match Status::from_header_map(response.headers()).map(|status| status.code()) {
        Some(Code::OutOfRange | Code::ResourceExhausted) => refusal(&too_large),
        _ => response.map(Body::new),
    }
}

pub fn refusal(error: &ApiError) -> Response {
    let mut response = Status::new(grpc_code(error), &error.message).into_http();
    response.extensions_mut().insert(Refused(error.code()));
    response
}

struct RawBytes;

impl Codec for RawBytes {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for RawBytes {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        to.put_slice(&message);
        Ok(())
    }
}

impl Decoder for RawBytes {
    type Item = Vec<u8>;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        Ok(Some(from.copy_to_bytes(from.remaining()).into()))
    }
}
