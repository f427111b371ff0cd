//! `docs/tutorial.md`: its code is the example's, and a kill has the result that it shows.

#[path = "../../examples/tutorial.rs"]
pub mod example;

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

const PAGE: &str = include_str!("../../docs/tutorial.md");

fn blocks(language: &str) -> Vec<Vec<&'static str>> {
    let in_language = |block: &'static str| block.strip_prefix(language)?.strip_prefix('\n');
    let blocks = PAGE.split("```").skip(1).step_by(2).filter_map(in_language);
    blocks.map(|block| block.lines().map(str::trim).collect()).collect()
}

pub fn the_tutorial_goes_as_its_page_says() {
    let source = Vec::from_iter(include_str!("../../examples/tutorial.rs").lines().map(str::trim));
    assert_eq!(blocks("rust").len(), 3);
    for block in blocks("rust") {
        assert!(source.windows(block.len()).any(|lines| lines == block), "{block:#?}");
    }

    let dir = tempfile::tempdir().unwrap();
    let mut printed = Vec::new();
    for is_killed in [true, false, false] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env("TEAMWAKE_EXAMPLE", "tutorial").current_dir(&dir).stdout(Stdio::piped());
        let mut run = command.spawn().unwrap();
        for line in BufReader::new(run.stdout.take().unwrap()).lines().map(Result::unwrap) {
            if is_killed && line.contains("added 5") {
                run.kill().unwrap();
            }
            printed.push(line);
        }
        assert_eq!(run.wait().unwrap().success(), !is_killed);
    }

    // The adders work at once, and a slow machine moves steps from one attempt to another.
    let steps = |lines: &[&str]| {
        let steps = lines.iter().map(|line| line.split(" in attempt").next().unwrap().to_owned());
        let mut steps: Vec<_> = steps.filter(|step| step != "^C").collect();
        steps.sort();
        steps
    };
    let printed: Vec<_> = printed.iter().map(String::as_str).collect();
    assert_eq!(steps(&printed), steps(&blocks("text").concat()));
    assert!(printed.contains(&"th_3: added 7 in attempt 2"));
}
