//! What the executor needs from the side that has the store.

use std::sync::Arc;

use futures::future::BoxFuture;

use super::TurnScope;
use crate::{
    domain::{AgentSpec, Changes, EventKind, Mail, Result, Text, ThreadId, TurnId},
    machine::{
        message::attempt::{Dispatch, Report},
        record::{Placement, Profile, ThreadRecord, TravelRecord},
    },
    provider::{Briefing, Journal, ThreadContext, ToolHost},
};

pub(crate) trait Coordinator: Send + Sync {
    /// Reports reach the thread's machine in the order in which they are made.
    fn report(&self, thread: ThreadId, report: Report);

    /// For what changes no thread's state.
    fn emit(self: Arc<Self>, event: EventKind);

    /// Fails once the runtime has halted, as it does when another may have taken its place.
    fn check_running(&self) -> Result<()>;

    /// Waits until all that has been decided so far is on disk.
    fn sync(&self) -> BoxFuture<'_, Result<()>>;

    fn agent_spec(&self, name: &str) -> Option<Arc<AgentSpec>>;

    fn thread(&self, id: ThreadId) -> BoxFuture<'_, Result<(Profile, ThreadRecord)>>;

    fn children(&self, id: ThreadId) -> BoxFuture<'_, Result<Vec<ThreadId>>>;

    /// Its `cwd` is the one in its profile, which is a path of the coordinator's.
    fn describe<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<ThreadContext>>;

    fn read_turn<'a>(&'a self, turn: &'a Dispatch) -> BoxFuture<'a, Result<TurnTexts>>;

    fn tools(
        self: Arc<Self>,
        turn: TurnId,
        agent: Arc<AgentSpec>,
        scope: TurnScope,
    ) -> Arc<dyn ToolHost>;

    /// Without a turn it can only be read.
    fn journal(self: Arc<Self>, thread: ThreadId, turn: Option<(TurnId, TurnScope)>) -> Journal;

    /// This and the other changes below return once they are on disk.
    fn place(&self, thread: ThreadId, placement: Option<Placement>) -> BoxFuture<'_, Result<()>>;

    fn note_unmerged(&self, member: ThreadId, unmerged: Changes) -> BoxFuture<'_, Result<()>>;

    fn travel(&self, member: ThreadId) -> BoxFuture<'_, Result<Option<TravelRecord>>>;

    /// This deletes the member's parcels that the record does not name.
    fn set_travel(&self, member: ThreadId, record: TravelRecord) -> BoxFuture<'_, Result<()>>;

    fn parcel_part(&self, member: ThreadId, parcel: u64, part: u64) -> BoxFuture<'_, Result<Text>>;

    fn add_parcel_part(
        &self,
        member: ThreadId,
        parcel: u64,
        part: u64,
        base64: Text,
    ) -> BoxFuture<'_, Result<()>>;
}

/// What a turn needs that its machine does not have in memory.
pub(crate) struct TurnTexts {
    pub mail: Vec<Mail>,
    pub briefing: Option<Briefing>,
}
