//! Trains word vectors on any number of MPI ranks, with the same bits on each number.

mod exchange;
mod model;
mod text;

use std::path::PathBuf;
use std::{array, fs};

use clap::Parser;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use stridewise::{Device, Generator, RunningSum, Tensor};

use crate::exchange::sum_of_shares;
use crate::model::{Model, REACH};
use crate::text::Text;

/// Each step has this many, whatever the number of ranks.
const MICRO_BATCHES: usize = 8;
const MOST_WORDS: usize = 10_000;

/// Trains word vectors on a text, and prints their checksum. Start it with mpirun.
#[derive(Parser)]
struct Args {
    /// A UTF-8 text file, which every rank can read
    text: PathBuf,
    /// cpu, cuda or cuda:N. The default is the first GPU, else the CPU
    #[arg(long)]
    device: Option<Device>,
    #[arg(long, default_value_t = 200)]
    steps: usize,
    /// The places in the text that a micro-batch takes
    #[arg(long, default_value = "256")]
    batch: std::num::NonZeroUsize,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// FNV-1a, over each value's bits.
fn checksum(values: &[f32]) -> u64 {
    let add =
        |sum: u64, value: &f32| (sum ^ u64::from(value.to_bits())).wrapping_mul(0x100_0000_01b3);
    values.iter().fold(0xcbf2_9ce4_8422_2325, add)
}

fn run(args: Args, world: &SimpleCommunicator) -> Result<(), Box<dyn std::error::Error>> {
    let (device, path) = (&args.device.unwrap_or_else(Device::best), args.text.display());
    let text = fs::read_to_string(&args.text).map_err(|error| format!("{path}: {error}"))?;
    let Text { vocabulary, ids } = Text::new(&text, MOST_WORDS);
    if ids.len() <= 2 * REACH {
        Err(format!("{path}: the text has {} words, but needs over {}", ids.len(), 2 * REACH))?;
    }
    let (text, mut rng) =
        (Tensor::from_slice(&ids, [ids.len()], device)?, Generator::new(args.seed));
    let mut model = Model::new(vocabulary.len(), rng.next_key(), device)?;

    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let own = MICRO_BATCHES * rank / ranks..MICRO_BATCHES * (rank + 1) / ranks;
    for step in 1..=args.steps {
        // Every rank takes all keys, so that a micro-batch's are the same wherever it runs.
        let keys: [_; MICRO_BATCHES] = array::from_fn(|_| [rng.next_key(), rng.next_key()]);
        let [mut losses, mut gradients] = [own.start; 2].map(RunningSum::starting_at);
        for &keys in &keys[own.clone()] {
            let [loss, gradient] = model.loss_and_gradient(&text, args.batch.get(), keys)?;
            losses.add(&loss)?;
            gradients.add(&gradient)?;
        }
        let gradients = sum_of_shares(world, &gradients, model.vectors.shape(), device)?;
        model.step(gradients.total() / MICRO_BATCHES)?;
        if step == 1 || step == args.steps || step % 50 == 0 {
            let losses = sum_of_shares(world, &losses, &[], device)?;
            let loss = (losses.total() / MICRO_BATCHES).eval()?.item::<f32>()?;
            if rank == 0 {
                println!("step {step}: loss {loss}");
            }
        }
    }

    if rank == 0 {
        for word in (0..vocabulary.len().min(100)).step_by(20) {
            let nearest = model.nearest(word, vocabulary.len().min(5))?;
            let words = Vec::from_iter(nearest.iter().map(|&id| &*vocabulary[id as usize]));
            println!("alike: {}", words.join(", "));
        }
        println!("checksum {:016x}", checksum(&model.vectors.to_vec()?));
    }
    Ok(())
}

fn main() {
    let args = Args::parse();
    // stridewise's threads make no call of MPI.
    let (universe, _) =
        mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI starts once");
    let world = universe.world();
    if let Err(error) = run(args, &world) {
        eprintln!("word-vectors, rank {}: {error}", world.rank());
        // The other ranks would wait for this one for ever.
        world.abort(1);
    }
}
