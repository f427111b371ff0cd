//! What each of the calls in [`protocol::git`](crate::protocol::git) does on the machine that gets it.

use std::{path::PathBuf, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::LocalGit;
use crate::{
    domain::{Result, check_name},
    protocol::{Answer, Incoming, Request, git::*},
    workspace::{
        self,
        travel::{exchange, history, lead, member},
    },
};

pub(super) trait GitCall: Request {
    fn run(self, git: &LocalGit) -> BoxFuture<'_, Result<Self::Reply>>;
}

/// Gives each call its code, which sees its fields and `$git`, and lets a worker find it by its method.
macro_rules! git_calls {
    ($git:ident; $($name:ident { $($field:ident),* } => $code:expr,)+) => {
        $(impl GitCall for $name {
            fn run(self, $git: &LocalGit) -> BoxFuture<'_, Result<Self::Reply>> {
                let Self { $($field),* } = self;
                async move { $code }.boxed()
            }
        })+

        impl LocalGit {
            /// Answers a coordinator's call.
            pub async fn serve(self: Arc<Self>, call: Incoming, answer: Answer) {
                $(if call.is::<$name>() {
                    return match call.params::<$name>() {
                        Ok(call) => answer.send(call.run(&self).await),
                        Err(malformed) => answer.refuse(malformed),
                    };
                })+
                answer.refuse(call.unknown());
            }
        }
    };
}

git_calls! {
    git;
    Locate { dir, start } => git.run(move || Ok(workspace::locate(&dir, start))).await,
    Check { site } => git.check(site).await,
    Prepare { site, settings } => git.make_ready(site, settings).await,
    Unmerged { site, saves } => {
        git.run(move || Ok(if saves { workspace::save(&site) } else { workspace::unmerged(&site) })).await
    },
    Diff { site } => git.run(move || workspace::diff(&site)).await,
    Merge { site } => git.change(site, workspace::merge).await,
    Sweep { member, site, how } => git.change(site, move |site| Ok(workspace::sweep(&member, site, how))).await,

    Begin { site, start, parcel } => {
        let parcels = git.parcels();
        git.change(site, move |site| lead::begin(site, start, &parcels.path(parcel)?)).await
    },
    PackCopies { site, patterns, parcel } => {
        let parcels = git.parcels();
        git.run(move || lead::pack_copies(&site, &patterns, &parcels.path(parcel)?)).await
    },
    TakeCopies { site, parcel, excluded } => {
        let parcels = git.parcels();
        git.change(site, move |site| member::take_copies(site, &parcels.path(parcel)?, &excluded)).await
    },

    LeadsBranch { site } => git.run(move || lead::branch(&site)).await,
    SetLeadsBranch { site, project, branch, commit } => {
        let cache = history_of(git, &project)?;
        git.change(site, move |site| member::set_leads_branch(site, &cache, &branch, &commit)).await
    },

    LacksHistory { project, since } => {
        let cache = history_of(git, &project)?;
        git.run(move || history::lacks(&cache, &since)).await
    },
    PackHistory { git_dir, since, known, parcel } => {
        let parcels = git.parcels();
        git.run(move || history::pack(&git_dir, &since, &known, &parcels.path(parcel)?)).await
    },
    AddHistory { project, since, parcel, shallow } => {
        let (cache, parcels) = (history_of(git, &project)?, git.parcels());
        git.run(move || history::add(&cache, &since, parcels.path_if(parcel)?.as_deref(), &shallow)).await
    },

    Pack { site, since, stored, parcel } => {
        let parcels = git.parcels();
        git.change(site, move |site| exchange::pack(site, &since, &stored, &parcels.path(parcel)?)).await
    },
    Receive { site, refs, has_lent, bundle, lent } => {
        let parcels = git.parcels();
        let receive = move |site: &_| {
            let (bundle, lent) = (parcels.path_if(bundle)?, parcels.path_if(lent)?);
            exchange::receive(site, &exchange::Stored { refs, has_lent, bundle, lent })
        };
        git.change(site, receive).await
    },

    ListStays {} => {
        let worktrees = git.worktrees().to_owned();
        git.run(move || Ok(member::stays(&worktrees))).await
    },
    IsHere { stay } => git.run(move || Ok(member::is_here(&stay))).await,
    Arrive { stay, project } => {
        let cache = history_of(git, &project)?;
        git.change(stay.site.clone(), move |_| member::arrive(&stay, &cache)).await
    },
    Save { site } => git.change(site, member::save).await,
    KeepStart { site, commit } => git.change(site, move |site| member::keep_start(site, &commit)).await,
    BeforeSweep { site, how } => git.change(site, move |site| workspace::before_sweep(site, how)).await,
    GiveUp { stay } => {
        let site = stay.site.clone();
        git.change(site, move |site| if member::is_here(&stay) { member::give_up(site) } else { Ok(()) }).await
    },
    Remove { site } => git.change(site, member::remove).await,

    TakePart { parcel, part } => {
        let parcels = git.parcels();
        git.run(move || Ok(parcels.take_part(parcel, part)?.map(Into::into))).await
    },
    AddPart { parcel, base64 } => {
        let parcels = git.parcels();
        git.run(move || parcels.append(parcel, &base64)).await
    },
}

fn history_of(git: &LocalGit, project: &str) -> Result<PathBuf> {
    check_name(project, true)?;
    Ok(git.worktrees().join(".history").join(project))
}
