//! The bodies, queries and answers of the routes for the runtime and its store as a whole.

use crate::{AgentInfo, Approval, TenantInfo, WorkerInfo};

answer! {
    /// The requests for permission that wait for the host.
    Approvals {
        /// The approvals.
        approvals: Vec<Approval>,
    }
}

answer! {
    /// The agents that threads can run on.
    Agents {
        /// Each with its role and its backoff.
        agents: Vec<AgentInfo>,
    }
}

answer! {
    /// The tenants that have had a tree, a quota or a hold.
    Tenants {
        /// In the order of their names.
        tenants: Vec<TenantInfo>,
    }
}

answer! {
    /// The workers that are connected, or that their threads still wait for.
    Workers {
        /// In the order of their names.
        workers: Vec<WorkerInfo>,
    }
}

answer! {
    /// What a new thread gets if it names none.
    Defaults {
        /// Its agent. If this is null, a new thread must name one.
        agent: Option<String>,
        /// The directory that its agent works in.
        cwd: Option<std::path::PathBuf>,
    }
}

request! {
    /// How to purge a tree or a team.
    DryRun;
    required {}
    optional {
        /// Whether only to say what would be deleted.
        #[serde(default)]
        dry_run: bool,
    }
}

request! {
    /// Where a stream of events starts, and whether it ends.
    EventQuery;
    required {}
    optional {
        /// The last event that you have. The default is 0, and a `Last-Event-ID` header overrides it.
        #[serde(default)]
        after: u64,
        /// If false, the stream ends with the events that are stored now.
        follow: Option<bool>,
    }
}

answer! {
    /// The number of the latest event, and the server's time.
    Last {
        /// Follow the events after this one to get only new ones.
        seq: u64,
        /// In milliseconds since the Unix epoch.
        now: u64,
    }
}

answer! {
    /// What a check of the store found.
    Checked {
        /// Empty if the store is sound.
        problems: Vec<String>,
    }
}

answer! {
    /// The answer of a server that is healthy. One that is not answers with an error.
    Health {
        /// Always `ok`.
        status: String,
    }
}
