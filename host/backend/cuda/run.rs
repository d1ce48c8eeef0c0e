//! Runs plans on a stream: finds each batch's kernel, and lays out its argument.

use smallvec::SmallVec;

use super::cache::Compiled;
use super::capture::is_capturing;
use super::launch::Config;
use super::stream::Stream;
use crate::backend::gpu::batch::{Record, for_each_batch};
use crate::backend::gpu::ir::kernel::Param;
use crate::backend::gpu::ptx::Form;
use crate::backend::gpu::{self, MAX_PARAMS};
use crate::base::error::Result;
use crate::job::Action;
use crate::job::plan::{Arguments, Plan};

/// Up to this many records take the short form of argument, in several launches if they do not fit.
/// The driver copies the whole argument for each launch, used or not.
const FEW_RECORDS: usize = 32;

impl Stream {
    /// Queues the launches of each run of each plan, unless an earlier launch has found an error.
    ///
    /// # Safety
    /// The arguments must make their jobs [sound](crate::job::Job) for this stream, and no run may
    /// touch what another writes.
    pub unsafe fn run(
        &self,
        plans: &[(&Plan<gpu::Config>, &[Arguments])],
        action: Action,
    ) -> Result<()> {
        let _bound = self.context.bind()?;
        self.take_error()?;
        // SAFETY: the stream is alive, and its context current.
        let is_capturing = unsafe { is_capturing(self.raw)? };
        // SAFETY: passed on from the caller.
        for_each_batch(plans, |batch| unsafe { self.run_batch(batch, action, is_capturing) })
    }

    /// # Safety
    /// As for [`run`](Self::run), and the context must be current.
    unsafe fn run_batch(
        &self,
        batch: &[Record<'_, '_>],
        action: Action,
        is_capturing: bool,
    ) -> Result<()> {
        let form = match batch.len() {
            1 => Form::Single,
            ..=FEW_RECORDS => Form::Batch { words: MAX_PARAMS },
            _ => Form::Batch { words: self.context.gpu.max_params },
        };
        let kernel = self.context.kernel(&batch[0].0.config.key, form, is_capturing)?;
        let error_record =
            if kernel.params.contains(&Param::ErrorRecord) { self.error_record()? } else { 0 };
        if action == Action::CompileOnly {
            return Ok(());
        }
        let mut args = SmallVec::<[u64; 32]>::new();
        let add = |args: &mut SmallVec<_>, (launch, arguments): Record<'_, '_>| {
            args.extend(
                kernel.params.iter().map(|&one| launch.argument(one, arguments, error_record)),
            )
        };
        let Form::Batch { words } = form else {
            add(&mut args, batch[0]);
            // SAFETY: the kernel's argument has a word for each parameter.
            return unsafe { self.launch(&kernel, batch, &args, is_capturing) };
        };
        for records in batch.chunks(words / (1 + kernel.params.len())) {
            args.clear();
            for &record in records {
                args.push(record.0.config.grid.blocks as u64);
                add(&mut args, record);
            }
            args.resize(words, 0);
            // SAFETY: the kernel's argument has `words` words, and there is a record for each row.
            unsafe { self.launch(&kernel, records, &args, is_capturing)? };
        }
        Ok(())
    }

    /// # Safety
    /// As for [`run_batch`](Self::run_batch). `args` must be the kernel's argument for `records`.
    unsafe fn launch(
        &self,
        kernel: &Compiled,
        records: &[Record<'_, '_>],
        args: &[u64],
        is_capturing: bool,
    ) -> Result<()> {
        let config =
            Config::new(&records[0].0.config, records.len(), kernel.shared_bytes, self.raw);
        // Older drivers cannot capture an early start.
        let is_early = kernel.may_start_early && !is_capturing;
        // SAFETY: the caller vouches for the addresses, whose memory is freed in this stream's order.
        let queue = || unsafe { config.launch(kernel.function, args, is_early) };
        self.context.with_room(|| queue().check("launch a kernel"))
    }
}
