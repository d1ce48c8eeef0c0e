//! Runs numbered cases on several threads, and reports those that fail.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use stridewise::Device;

use crate::case::Case;
use crate::check::{Failure, Kind, failure};
use crate::shrink::{shrink, with_outputs};
use crate::support::Outcome;

/// Shrinking is slow, and one fault usually fails many cases.
const MAX_SHRUNK: usize = 2;
const MAX_FAILURES: usize = 20;

pub struct Campaign {
    test: &'static str,
    numbers: Range<u64>,
    stride: usize,
    seconds: f64,
}

fn variable<T: FromStr>(name: &str) -> Outcome<Option<T>> {
    let Ok(text) = std::env::var(name) else { return Ok(None) };
    Ok(Some(text.parse().map_err(|_| format!("{name} cannot be {text:?}"))?))
}

impl Campaign {
    /// Unless told otherwise, it takes every `stride`-th number below `count`.
    pub fn from_environment(test: &'static str, count: u64, stride: usize) -> Outcome<Self> {
        let (share, stride) = match variable::<String>("DIFFERENTIAL_SHARE")? {
            Some(text) => {
                let (share, of) = text.split_once('/').ok_or("a share is written as 3/16")?;
                (share.parse()?, of.parse()?)
            }
            None => (0, stride),
        };
        let first: u64 = variable("DIFFERENTIAL_FIRST")?.unwrap_or(0);
        let numbers = first + share..first + variable("DIFFERENTIAL_COUNT")?.unwrap_or(count);
        let seconds = variable("DIFFERENTIAL_SECONDS")?.unwrap_or(f64::INFINITY);
        Ok(Self { test, numbers, stride, seconds })
    }

    fn numbers(&self) -> impl Iterator<Item = u64> + Send + use<> {
        self.numbers.clone().step_by(self.stride)
    }

    pub fn below(mut self, end: u64) -> Self {
        self.numbers.end = self.numbers.end.min(end);
        self
    }

    /// Checks one seed after another, up to the first failure.
    pub fn in_turn(&self, check: impl Fn(u64) -> Outcome) -> Outcome {
        let (start, planned) = (Instant::now(), self.numbers().count());
        let mut seeds = self.numbers().take_while(|_| start.elapsed().as_secs_f64() < self.seconds);
        let passed = seeds.try_fold(0, |passed, seed| check(seed).map(|()| passed + 1))?;
        println!("cases: {passed} passed, 0 failed, {} not run", planned - passed);
        Ok(())
    }

    pub fn run(&self, device: &Device, case: impl Fn(u64) -> Case + Sync) -> Outcome {
        let numbers = self.numbers();
        let (planned, numbers) = (numbers.size_hint().0, Mutex::new(numbers));
        let (start, passed, failed) = (Instant::now(), AtomicUsize::new(0), AtomicUsize::new(0));
        let next = || {
            let goes_on =
                start.elapsed().as_secs_f64() < self.seconds && failed.load(Relaxed) < MAX_FAILURES;
            numbers.lock().unwrap().next().filter(|_| goes_on)
        };
        let work = || {
            while let Some(number) = next() {
                let case = case(number);
                let Some(found) = failure(&case, device) else {
                    passed.fetch_add(1, Relaxed);
                    continue;
                };
                let shrinks = failed.fetch_add(1, Relaxed) < MAX_SHRUNK;
                println!("{}", self.report(number, case, found, shrinks, device));
                // After a kernel's bad access, a GPU refuses everything.
                if device.synchronize().is_err() {
                    break;
                }
            }
        };
        // What rayon's own threads print would go to whichever test started them.
        std::thread::scope(|scope| {
            (0..rayon::current_num_threads()).for_each(|_| _ = scope.spawn(work));
        });
        let (passed, failed) = (passed.into_inner(), failed.into_inner());
        println!("cases: {passed} passed, {failed} failed, {} not run", planned - passed - failed);
        assert_eq!(failed, 0, "some cases failed");
        Ok(())
    }

    fn report(
        &self,
        number: u64,
        case: Case,
        found: Failure,
        shrinks: bool,
        device: &Device,
    ) -> String {
        let details = match found.kind {
            Kind::Wrong(_) | Kind::Panic if shrinks => {
                let (case, found) = shrink(case, found, device);
                format!("shrunk:\n{case}  {}", found.message)
            }
            Kind::Wrong(wrong) => {
                let part = with_outputs(&case, |output| output == wrong).pruned();
                format!("not shrunk. The steps behind the wrong output:\n{part}")
            }
            Kind::Panic | Kind::Error => format!("not shrunk:\n{case}  {}", found.message),
        };
        let (test, name) = (self.test, device.to_string());
        let variant = name.split(':').next().unwrap();
        format!(
            "FAILED: {test} {number} on {name}, {}\n  To replay it, give the test program \
             DIFFERENTIAL_FIRST={number} DIFFERENTIAL_COUNT=1 and \
             --include-ignored --exact {test}::{variant}",
            details.trim_end()
        )
    }
}
