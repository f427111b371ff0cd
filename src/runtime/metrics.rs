//! The runtime's metrics for Prometheus. No label holds an id or an agent's text.
//!
//! The store counts as it commits, in a [`Tally`]. A scrape copies those counts and encodes them.

use std::{
    collections::BTreeMap,
    fmt::{self, Display},
    sync::{Arc, Weak},
};

use prometheus_client::{
    collector::Collector,
    encoding::{
        DescriptorEncoder, EncodeCounterValue, EncodeMetric, MetricEncoder, NoLabelSet,
        prometheus_text,
    },
    metrics::{MetricType, counter::ConstCounter},
    registry::Registry,
};

use super::Runtime;
use crate::{
    actors::System,
    domain::{DropReason, Initiator, ItemKind, TurnStatus, WorkerInfo, WorkerStatus},
    store::Tally,
};

impl Runtime {
    /// Counts of turns, suppressed wakes, restarts and usage since the start, the depth of the
    /// inboxes and the latency of commits, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(Snapshot::of(self.system(), Labels::new())));
        let mut page = String::new();
        prometheus_text::encode(&mut page, &registry).expect("writing to a string cannot fail");
        page
    }

    /// Adds the [metrics](Self::metrics) to a registry of [`prometheus_client`], which then reads
    /// them at each scrape.
    ///
    /// The registry keeps neither the runtime nor its store alive. Once the runtime has
    /// [ended](Self::halted) or been dropped, its series are left out, and another runtime can be
    /// registered in its place. For several at once, use
    /// [`register_metrics_of`](Self::register_metrics_of).
    ///
    /// ```
    /// use prometheus_client::{encoding::text::encode, registry::Registry};
    /// use teamwake::{Runtime, provider::Turn, testing::MemoryStore};
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let runtime = Runtime::builder()
    ///     .memory_store(MemoryStore::new())
    ///     .agent("coder", |_: Turn| async { Ok("Done".to_owned()) })
    ///     .start()
    ///     .await?;
    /// let mut registry = Registry::default();
    /// runtime.register_metrics(&mut registry);
    ///
    /// runtime.create_thread("coder").await?.prompt("Fix it").await?.outcome().await?;
    /// let mut page = String::new();
    /// encode(&mut page, &registry)?;
    /// assert!(page.contains(r#"teamwake_turns_ended_total{status="completed"} 1"#));
    /// # Ok(()) }
    /// ```
    pub fn register_metrics(&self, registry: &mut Registry) {
        let runtime = Registered { system: Arc::downgrade(self.system()), labels: Labels::new() };
        registry.register_collector(Box::new(RuntimesCollector(vec![runtime])));
    }

    /// Like [`register_metrics`](Self::register_metrics), for several runtimes. Each series has its
    /// runtime's name in the label `runtime`, so the names must differ.
    ///
    /// Registering them one by one would describe each metric once for each runtime, and strict
    /// parsers refuse such a page.
    ///
    /// ```
    /// # use prometheus_client::registry::Registry;
    /// # use teamwake::Runtime;
    /// # fn example(eu: Runtime, us: Runtime) {
    /// let mut registry = Registry::default();
    /// Runtime::register_metrics_of([("eu", &eu), ("us", &us)], &mut registry);
    /// # }
    /// ```
    pub fn register_metrics_of<'a>(
        runtimes: impl IntoIterator<Item = (impl Into<String>, &'a Runtime)>,
        registry: &mut Registry,
    ) {
        let runtimes = runtimes.into_iter().map(|(name, runtime)| Registered {
            system: Arc::downgrade(runtime.system()),
            labels: vec![("runtime", name.into())],
        });
        registry.register_collector(Box::new(RuntimesCollector(runtimes.collect())));
    }
}

type Labels = Vec<(&'static str, String)>;

/// A runtime in a host's registry.
#[derive(Debug)]
struct Registered {
    system: Weak<System>,
    labels: Labels,
}

/// Takes a snapshot of each runtime at each scrape.
#[derive(Debug)]
struct RuntimesCollector(Vec<Registered>);

impl Collector for RuntimesCollector {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut snapshots = Vec::new();
        for runtime in &self.0 {
            // The system of a runtime that has ended lives on for as long as a handle does.
            if let Some(system) = runtime.system.upgrade()
                && system.store.halt.check().is_ok()
            {
                snapshots.push(Snapshot::of(&system, runtime.labels.clone()));
            }
        }
        encode_families(&snapshots, encoder)
    }
}

/// One runtime's figures at one moment.
#[derive(Debug)]
struct Snapshot {
    /// What each of its series is labelled with.
    labels: Labels,
    tally: Tally,
    inbox_depths: Vec<usize>,
    threads_loaded: usize,
    workers: Vec<WorkerInfo>,
    awaiting_worker: usize,
}

impl Collector for Snapshot {
    fn encode(&self, encoder: DescriptorEncoder<'_>) -> fmt::Result {
        encode_families(std::slice::from_ref(self), encoder)
    }
}

/// Describes each family once, followed by its series of every runtime.
fn encode_families(snapshots: &[Snapshot], mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
    if snapshots.is_empty() {
        return Ok(());
    }
    for family in FAMILIES {
        let mut out = encoder.encode_descriptor(family.name, family.help, None, family.kind)?;
        for snapshot in snapshots {
            (family.encode)(snapshot, &mut out)?;
        }
    }
    Ok(())
}

/// A metric, with all its series.
struct Family {
    /// The encoder adds `_total` to the name of a counter.
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    encode: fn(&Snapshot, &mut MetricEncoder<'_>) -> fmt::Result,
}

const FAMILIES: &[Family] = &[
    Family {
        name: "teamwake_turns_started",
        help: "Turns started, by on whose behalf.",
        kind: MetricType::Counter,
        encode: |now, out| now.counters(out, "initiator", Initiator::ALL, &now.tally.turns_started),
    },
    Family {
        name: "teamwake_turns_ended",
        help: "Turns ended, by how.",
        kind: MetricType::Counter,
        encode: |now, out| now.counters(out, "status", TurnStatus::ALL, &now.tally.turns_ended),
    },
    Family {
        name: "teamwake_items",
        help: "Items admitted to an inbox.",
        kind: MetricType::Counter,
        encode: |now, out| now.counters(out, "kind", ItemKind::ALL, &now.tally.items),
    },
    Family {
        name: "teamwake_wakes_suppressed",
        help: "Waking items that no turn had to start for.",
        kind: MetricType::Counter,
        encode: |now, out| {
            now.labelled_counter(out, "reason", "covered", now.tally.wakes_covered)?;
            now.counters(out, "reason", DropReason::ALL, &now.tally.wakes_dropped)
        },
    },
    Family {
        name: "teamwake_actor_restarts",
        help: "Actors restarted after a failure.",
        kind: MetricType::Counter,
        encode: |now, out| now.counter(out, now.tally.restarts),
    },
    Family {
        name: "teamwake_tokens",
        help: "Tokens that providers reported.",
        kind: MetricType::Counter,
        encode: |now, out| {
            now.labelled_counter(out, "direction", "input", now.tally.usage.input_tokens)?;
            now.labelled_counter(out, "direction", "output", now.tally.usage.output_tokens)
        },
    },
    Family {
        name: "teamwake_cost_dollars",
        help: "Cost that providers reported.",
        kind: MetricType::Counter,
        encode: |now, out| now.counter(out, now.tally.usage.cost),
    },
    Family {
        name: "teamwake_threads_loaded",
        help: "Threads that have an actor.",
        kind: MetricType::Gauge,
        encode: |now, out| now.gauge(out, now.threads_loaded),
    },
    Family {
        name: "teamwake_inbox_items",
        help: "Pending items of all threads used since the start.",
        kind: MetricType::Gauge,
        encode: |now, out| now.gauge(out, now.inbox_depths.iter().sum()),
    },
    Family {
        name: "teamwake_inbox_items_max",
        help: "Pending items of the fullest of those threads.",
        kind: MetricType::Gauge,
        encode: |now, out| now.gauge(out, now.inbox_depths.iter().copied().max().unwrap_or(0)),
    },
    Family {
        name: "teamwake_workers",
        help: "Workers that are connected or awaited, by how they stand.",
        kind: MetricType::Gauge,
        encode: |now, out| {
            WorkerStatus::ALL.iter().try_for_each(|status| {
                let count = now.workers.iter().filter(|worker| worker.status == *status).count();
                now.labelled_gauge(out, "status", status, count)
            })
        },
    },
    Family {
        name: "teamwake_worker_turns",
        help: "Turns and checks that each worker is starting or running.",
        kind: MetricType::Gauge,
        encode: |now, out| now.by_worker(out, |worker| worker.turns),
    },
    Family {
        name: "teamwake_worker_sessions",
        help: "Sessions that each worker holds.",
        kind: MetricType::Gauge,
        encode: |now, out| now.by_worker(out, |worker| worker.sessions),
    },
    Family {
        name: "teamwake_worker_sessions_max",
        help: "Sessions that each worker can hold.",
        kind: MetricType::Gauge,
        encode: |now, out| now.by_worker(out, |worker| worker.max_sessions),
    },
    Family {
        name: "teamwake_threads_awaiting_worker",
        help: "Threads that cannot go on until a worker can take them.",
        kind: MetricType::Gauge,
        encode: |now, out| now.gauge(out, now.awaiting_worker),
    },
    Family {
        name: "teamwake_commit_seconds",
        help: "Time to put a group of commits on disk.",
        kind: MetricType::Histogram,
        encode: Snapshot::commit_histogram,
    },
];

impl Snapshot {
    fn of(system: &System, labels: Labels) -> Self {
        Self {
            labels,
            tally: system.store.tally(),
            inbox_depths: system.inbox_depths(),
            threads_loaded: system.threads_loaded(),
            workers: system.executor.workers(),
            awaiting_worker: system.executor.awaiting_worker(),
        }
    }

    fn counter(&self, out: &mut MetricEncoder<'_>, value: impl EncodeCounterValue) -> fmt::Result {
        ConstCounter::new(value).encode(out.encode_family(&self.labels)?)
    }

    fn labelled_counter(
        &self,
        out: &mut MetricEncoder<'_>,
        label: &'static str,
        word: impl Display,
        count: u64,
    ) -> fmt::Result {
        let mut labels = self.labels.clone();
        labels.push((label, word.to_string()));
        ConstCounter::new(count).encode(out.encode_family(&labels)?)
    }

    /// A series for each word, even at zero. Otherwise a rate would miss the first increase.
    fn counters<Word: Display + Ord>(
        &self,
        out: &mut MetricEncoder<'_>,
        label: &'static str,
        words: &[Word],
        counts: &BTreeMap<Word, u64>,
    ) -> fmt::Result {
        for word in words {
            self.labelled_counter(out, label, word, counts.get(word).copied().unwrap_or(0))?;
        }
        Ok(())
    }

    fn gauge(&self, out: &mut MetricEncoder<'_>, value: usize) -> fmt::Result {
        out.encode_family(&self.labels)?.encode_gauge(&value)
    }

    fn labelled_gauge(
        &self,
        out: &mut MetricEncoder<'_>,
        label: &'static str,
        word: impl Display,
        value: usize,
    ) -> fmt::Result {
        let mut labels = self.labels.clone();
        labels.push((label, word.to_string()));
        out.encode_family(&labels)?.encode_gauge(&value)
    }

    fn by_worker(
        &self,
        out: &mut MetricEncoder<'_>,
        value: fn(&WorkerInfo) -> usize,
    ) -> fmt::Result {
        for worker in &self.workers {
            self.labelled_gauge(out, "worker", &worker.name, value(worker))?;
        }
        Ok(())
    }

    fn commit_histogram(&self, out: &mut MetricEncoder<'_>) -> fmt::Result {
        let counts = self.tally.commit_buckets;
        let buckets: Vec<_> = Tally::COMMIT_BOUNDS.into_iter().zip(counts).collect();
        let seconds = self.tally.commit_time.as_secs_f64();
        let mut series = out.encode_family(&self.labels)?;
        series.encode_histogram::<NoLabelSet>(seconds, counts.iter().sum(), &buckets, None)
    }
}
