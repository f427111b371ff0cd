//! Loading a machine for a mailbox that has no actor yet.

use std::sync::Arc;

use crate::{
    actors::System,
    domain::{Address, Error, Result},
    machine::{Machine, Step},
};

/// None if nothing is stored at the address. Its letters have then been refused, and its mailbox
/// is gone.
pub(in crate::actors) async fn load(
    system: &Arc<System>,
    address: Address,
) -> Result<Option<Machine>> {
    loop {
        // A thread may be created while we read, and a letter for it may come right after. So if the
        // read finds nothing, refuse only the letter that was already waiting, and read again.
        let waiting = system.mailboxes.first_letter(address);
        let unknown = match system.store.load(address).await {
            Ok(machine) => return Ok(Some(machine)),
            Err(unknown @ (Error::UnknownThread(_) | Error::UnknownTeam(_))) => unknown,
            Err(error) => return Err(error),
        };
        if let Some(letter) = waiting {
            let replies = Vec::from_iter(letter.refusal(unknown));
            let step = Step { replies, ..Step::default() };
            system.commit(step, system.clock.now(), Some(address), Vec::new());
        }
        if system.mailboxes.remove_if_empty(address) {
            return Ok(None);
        }
    }
}
