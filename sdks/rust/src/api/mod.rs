//! Calls that have options. [`Client`](crate::Client) makes them, and each method here sets a query parameter.
//!
//! ```no_run
//! # async fn example(client: mcpd_sdk::Client) -> mcpd_sdk::Result<()> {
//! let page = client.list_traces().q("status:error").limit(20).await?;
//! # Ok(()) }
//! ```
//!
//! Calls are not retried, except by [`wait_run`](crate::Client::wait_run) and [`watch_run`](crate::Client::watch_run).

macro_rules! request {
    ($(#[$doc:meta])* $name:ident -> $reply:ty, $send:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use = "a call does nothing until you `.wait()` for it or `.await` it"]
        pub struct $name(Request);

        impl $name {
            /// Makes the call on this thread.
            pub fn wait(self) -> crate::Result<$reply> {
                self.0.$send().wait()
            }
        }

        impl IntoFuture for $name {
            type Output = crate::Result<$reply>;
            type IntoFuture = crate::CallFuture<$reply>;

            fn into_future(self) -> Self::IntoFuture {
                self.0.$send().into_future()
            }
        }
    };
}

mod follow;
mod generated;
mod stream;

pub use generated::*;
pub use stream::{Download, Tail, TailEvent};
