//! Object-safe versions of the provider traits, so that the public ones can use `async fn`.

use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};

use super::{Provider, ProviderError, Session, SessionContext, Turn};

pub(super) type Reply<'a> = BoxFuture<'a, Result<String, ProviderError>>;

pub(crate) trait AnyProvider: Send + Sync {
    fn reclaim<'a>(&'a self, store: &'a str) -> BoxFuture<'a, ()>;
    fn open(
        &self,
        context: SessionContext,
    ) -> BoxFuture<'_, Result<Box<dyn AnySession>, ProviderError>>;
}

pub(crate) trait AnySession: Send {
    fn run(&mut self, turn: Turn) -> Reply<'_>;
    fn state(&self) -> Option<String>;
    fn history_lost(&self) -> bool;
    fn is_usable(&self) -> BoxFuture<'static, bool>;
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}

impl<P: Provider> AnyProvider for P {
    fn reclaim<'a>(&'a self, store: &'a str) -> BoxFuture<'a, ()> {
        Provider::reclaim(self, store).boxed()
    }

    fn open(
        &self,
        context: SessionContext,
    ) -> BoxFuture<'_, Result<Box<dyn AnySession>, ProviderError>> {
        async { Ok(Box::new(Provider::open(self, context).await?) as Box<dyn AnySession>) }.boxed()
    }
}

impl<S: Session> AnySession for S {
    fn run(&mut self, turn: Turn) -> Reply<'_> {
        Session::run(self, turn).boxed()
    }

    fn state(&self) -> Option<String> {
        Session::state(self)
    }

    fn history_lost(&self) -> bool {
        Session::history_lost(self)
    }

    fn is_usable(&self) -> BoxFuture<'static, bool> {
        ready(Session::is_usable(self)).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Session::close(*self).boxed()
    }
}
