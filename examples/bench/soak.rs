//! Four million messages at full speed with retention on. Memory must level off, and so must the
//! disk, but for the transcripts of the members' turns, which never end.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    crew::{self, Crew},
    measure::{Report, Scratch, disk_mib, own_usage, per_second},
};

const RETENTION: Duration = Duration::from_secs(1);
const STAGES: usize = 10;
/// What each of the 800 members sends in one stage.
const EACH: usize = 500;

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let dir = scratch.dir()?;
    let crew = Crew::start(crew::builder(dir.path()).retention(RETENTION), 100, 8).await?;
    let (mut memory, mut disk) = (Vec::new(), Vec::new());
    let start = Instant::now();
    for _ in 0..STAGES {
        crew.send(EACH).await?;
        memory.push(own_usage()?.resident_mib);
        disk.push(disk_mib(dir.path()));
    }
    let messages = STAGES * EACH * crew.members.len();
    report.set("soak_messages", messages as f64);
    report.set("soak_per_s", per_second(messages, start));
    for (name, series) in [("rss", memory), ("disk", disk)] {
        report.set_series(&format!("soak_{name}_mib"), &series);
        let peak = |stages: &[f64]| stages.iter().copied().fold(0.0, f64::max);
        // Growth in step with the messages would make this 2.
        report
            .set(&format!("soak_{name}_second_half"), peak(&series) / peak(&series[..STAGES / 2]));
    }
    crew.stop().await
}
