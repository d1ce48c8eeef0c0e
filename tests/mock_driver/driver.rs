//! The driver's C functions. Defined in the binary, they take the place of the library's.
//! .ci/from-outside also builds this file alone, as a `libcuda.so.1`.
//!
//! Device memory is host memory, copies happen at once, and launches do nothing. Handles are
//! numbers. There is at most one capture, in the driver's strictest mode.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{copy_nonoverlapping, null, with_exposed_provenance_mut as pointer};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub const TOO_OLD: usize = 0;
pub const UNAVAILABLE: usize = 1;
pub const FIRST: usize = 2;
pub const SECOND: usize = 3;
pub const WITHOUT_POOLS: usize = 4;
/// Has compute capability 7.5 and a small cache. The other usable GPUs have 8.0.
pub const TURING: usize = 5;
const GPUS: usize = 6;

pub const OUT_OF_MEMORY: u32 = 2;
const VERSION: i32 = 12_040;
const RELAXED: u32 = 2;

#[derive(Default)]
struct State {
    /// Each call's name, and the stream that it concerns or 0.
    log: Vec<(&'static str, usize)>,
    failures: Vec<(&'static str, u32)>,
    handles: usize,
    /// A stream's context, or the stream in which an event was last recorded.
    owners: BTreeMap<usize, usize>,
    /// By address: the bytes, the context that was current, and whether a pool gave them.
    memory: BTreeMap<usize, (Vec<u8>, usize, bool)>,
    captured: Option<usize>,
    is_capture_broken: bool,
    /// The PTX of each module, function and linker.
    texts: BTreeMap<usize, String>,
    launches: Vec<Launch>,
    version: i32,
    /// The start of each allocation of host memory.
    mapped: Vec<usize>,
}

pub struct Launch {
    pub blocks: u32,
    /// The rows of the grid, each of which has `blocks` blocks.
    pub rows: u32,
    pub threads: u32,
    pub shared_bytes: u32,
    pub ptx: String,
    pub args: Vec<u64>,
}

thread_local! {
    static CONTEXT: Cell<usize> = const { Cell::new(0) };
    static CAPTURE_MODE: Cell<u32> = const { Cell::new(0) };
}

fn state() -> MutexGuard<'static, State> {
    static STATE: LazyLock<Mutex<State>> =
        LazyLock::new(|| Mutex::new(State { version: VERSION, ..State::default() }));
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One test's turn with the driver.
pub struct Driver {
    _turn: MutexGuard<'static, ()>,
}

impl Driver {
    pub fn take() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut state = state();
        (state.log, state.failures, state.captured, state.launches) = Default::default();
        state.version = VERSION;
        Self { _turn }
    }

    /// Makes one more call of `name` fail.
    pub fn fail(&self, name: &'static str, code: u32) {
        state().failures.push((name, code));
    }

    /// The calls among `names` since the log was last read, each with its stream or 0.
    pub fn calls_with_streams(&self, names: &[&str]) -> Vec<(&'static str, usize)> {
        state().log.drain(..).filter(|(name, _)| names.contains(name)).collect()
    }

    pub fn calls(&self, names: &[&str]) -> Vec<&'static str> {
        self.calls_with_streams(names).into_iter().map(|(name, _)| name).collect()
    }

    pub fn set_version(&self, version: i32) {
        state().version = version;
    }

    /// Whether the address is in host memory that the driver gave.
    pub fn is_mapped(&self, address: u64) -> bool {
        let state = state();
        let mut live = state.mapped.iter().filter_map(|start| state.memory.get_key_value(start));
        live.any(|(&start, memory)| (start..start + memory.0.len()).contains(&(address as usize)))
    }

    /// The launches since this was last asked.
    pub fn launches(&self) -> Vec<Launch> {
        std::mem::take(&mut state().launches)
    }

    /// A context that is not the GPU's primary one. It becomes current.
    pub fn new_context(&self, ordinal: usize) -> *mut c_void {
        CONTEXT.set(state().handle() * GPUS + ordinal);
        pointer(CONTEXT.get())
    }

    /// Runs `work` while `stream` is captured, and checks that the capture survives.
    #[track_caller]
    pub fn capture<T>(&self, stream: usize, work: impl FnOnce() -> T) -> T {
        state().captured = Some(stream);
        state().is_capture_broken = false;
        let result = work();
        state().captured = None;
        assert!(!state().is_capture_broken, "the capture was ended");
        result
    }
}

impl State {
    fn handle(&mut self) -> usize {
        self.handles += 1;
        100 + self.handles
    }

    fn allocate(&mut self, bytes: usize, is_pooled: bool) -> usize {
        let mut memory = vec![0; bytes];
        let address = memory.as_mut_ptr().expose_provenance();
        self.memory.insert(address, (memory, CONTEXT.get(), is_pooled));
        address
    }

    fn new_text(&mut self, ptx: String) -> usize {
        let handle = self.handle();
        self.texts.insert(handle, ptx);
        handle
    }

    fn is_captured(&self, stream: usize) -> bool {
        self.captured == Some(stream)
    }

    /// A call that a capture on any stream forbids, unless the thread is relaxed.
    fn risk_capture(&mut self) {
        self.is_capture_broken |= CAPTURE_MODE.get() != RELAXED;
    }

    fn wait(&mut self, stream: usize) {
        self.risk_capture();
        self.is_capture_broken |= self.is_captured(stream);
    }
}

/// `fn name(arguments) on stream { effect }` logs the call, and either fails as it was told to or
/// has the effect. Trailing arguments that are of no interest are left out, as the C ABI allows.
macro_rules! functions {
    ($state:ident; $(
        fn $name:ident($($argument:tt: $type:ty),*) $(on $stream:expr)? => $effect:expr;
    )*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> u32 {
            let (mut $state, name) = (state(), stringify!($name));
            let stream = [$($stream,)? 0][0];
            $state.log.push((name, stream));
            if let Some(at) = $state.failures.iter().position(|failure| failure.0 == name) {
                return $state.failures.remove(at).1;
            }
            $effect;
            0
        }
    )*};
}

fn copy(to: usize, from: usize, bytes: usize) {
    // SAFETY: all memory is the host's, and the library vouches for the ranges.
    unsafe { copy_nonoverlapping(pointer::<u8>(from), pointer(to), bytes) }
}

fn text_at(start: *const c_char) -> String {
    // SAFETY: PTX is terminated, and the mock's linker hands it back as the cubin.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}

/// The words of the one parameter of the kernel in `ptx`.
fn args_at(start: *const u64, ptx: &str) -> Vec<u64> {
    let bytes = ptx.split(".b8 args[").nth(1).and_then(|rest| rest.split(']').next()?.parse().ok());
    // SAFETY: the library passes as many bytes as the kernel declares.
    unsafe { std::slice::from_raw_parts(start, bytes.unwrap_or(0usize) / 8) }.to_vec()
}

functions! { state;
    fn cuInit() => {};
    fn cuDriverGetVersion(version: &mut i32) => *version = state.version;
    fn cuGetErrorName(_: u32, name: &mut *const u8) => *name = null();
    fn cuDeviceGetCount(count: &mut i32) => *count = GPUS as i32;
    fn cuDeviceGet(device: &mut i32, ordinal: i32) => *device = ordinal;
    fn cuDeviceGetName(name: &mut [u8; 9]) => *name = *b"Mock GPU\0";
    fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32) => {
        const CACHE_BYTES: u32 = 38;
        const MAJOR_VERSION: u32 = 75;
        const MINOR_VERSION: u32 = 76;
        const MEMORY_POOLS: u32 = 115;
        *value = match (attribute, device as usize) {
            (MAJOR_VERSION, TOO_OLD) => 6,
            (MAJOR_VERSION, TURING) => 7,
            (MAJOR_VERSION, _) => 8,
            (MINOR_VERSION, TURING) => 5,
            (CACHE_BYTES, TURING) => 4 << 20,
            (CACHE_BYTES, _) => 50 << 20,
            (MEMORY_POOLS, ordinal) => (ordinal != WITHOUT_POOLS).into(),
            _ => 0,
        }
    };

    fn cuDevicePrimaryCtxRetain(context: &mut usize, device: i32) => match device as usize {
        UNAVAILABLE => return 46,
        ordinal => *context = GPUS + ordinal,
    };
    fn cuDevicePrimaryCtxRelease_v2() => {};
    fn cuCtxGetCurrent(context: &mut usize) => *context = CONTEXT.get();
    fn cuCtxSetCurrent(context: usize) => CONTEXT.set(context);
    fn cuCtxGetDevice(device: &mut i32) => *device = (CONTEXT.get() % GPUS) as i32;
    fn cuCtxSynchronize() => state.is_capture_broken = true;
    fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) => *mode = CAPTURE_MODE.replace(*mode);

    fn cuStreamCreateWithPriority(stream: &mut usize) => {
        *stream = state.handle();
        state.owners.insert(*stream, CONTEXT.get())
    };
    fn cuStreamGetCtx(stream: usize, context: &mut usize) =>
        *context = state.owners.get(&stream).copied().unwrap_or(CONTEXT.get());
    fn cuStreamIsCapturing(stream: usize, answer: &mut u32) => match state.captured {
        Some(_) if stream == 0 => return 906,
        _ => *answer = state.is_captured(stream).into(),
    };
    fn cuStreamSynchronize(stream: usize) on stream => state.wait(stream);
    fn cuStreamWaitEvent(stream: usize) on stream => {};
    fn cuStreamDestroy_v2(stream: usize) on stream => {};

    fn cuEventCreate(event: &mut usize) => *event = state.handle();
    fn cuEventRecord(event: usize, stream: usize) on stream => state.owners.insert(event, stream);
    fn cuEventQuery() => state.risk_capture();
    fn cuEventSynchronize(event: usize) on state.owners[&event] => {
        let stream = state.owners[&event];
        state.wait(stream)
    };
    fn cuEventDestroy_v2(event: usize) => state.owners.remove(&event);

    fn cuMemPoolCreate(pool: &mut usize) => *pool = state.handle();
    fn cuMemPoolSetAttribute() => {};
    fn cuMemPoolTrimTo() => state.risk_capture();
    fn cuMemPoolDestroy() => {};
    fn cuMemAllocFromPoolAsync(address: &mut usize, bytes: usize, _: usize, stream: usize)
        on stream => *address = state.allocate(bytes, true);
    fn cuMemAlloc_v2(address: &mut usize, bytes: usize) => *address = state.allocate(bytes, false);
    fn cuMemHostAlloc(address: &mut usize, bytes: usize) => {
        *address = state.allocate(bytes, false);
        state.mapped.push(*address)
    };
    fn cuMemFreeAsync(address: usize, stream: usize) on stream => state.memory.remove(&address);
    fn cuMemFree_v2(address: usize) => state.memory.remove(&address);
    fn cuMemFreeHost(address: usize) => {
        state.mapped.retain(|&start| start != address);
        state.memory.remove(&address)
    };
    fn cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: usize) on stream =>
        copy(to, from, bytes);
    fn cuMemcpyPeerAsync(
        to: usize, to_context: usize, from: usize, from_context: usize, bytes: usize, stream: usize
    ) on stream => {
        assert_eq!((state.memory[&to].1, state.memory[&from].1), (to_context, from_context));
        copy(to, from, bytes)
    };
    fn cuPointerGetAttribute(ordinal: &mut i32, _: u32, address: usize) =>
        *ordinal = (state.memory[&address].1 % GPUS) as i32;
    fn cuPointerGetAttributes(_: u32, _: usize, context: &mut &mut usize, address: usize) => {
        let (_, owner, is_pooled) = state.memory[&address];
        **context = if is_pooled { 0 } else { owner }
    };

    fn cuLinkCreate_v2(_: u32, _: usize, _: usize, linker: &mut usize) => *linker = state.handle();
    fn cuLinkAddData_v2(linker: usize, _: u32, ptx: *const c_char) =>
        state.texts.insert(linker, text_at(ptx) + "\0");
    fn cuLinkComplete(linker: usize, cubin: &mut *const u8, bytes: &mut usize) =>
        (*cubin, *bytes) = (state.texts[&linker].as_ptr(), state.texts[&linker].len());
    fn cuLinkDestroy(linker: usize) => state.texts.remove(&linker);
    fn cuModuleLoadDataEx(module: &mut usize, ptx: *const c_char) =>
        *module = state.new_text(text_at(ptx));
    fn cuModuleGetFunction(function: &mut usize, module: usize) => *function = module;
    fn cuModuleUnload(module: usize) => {
        state.texts.remove(&module);
        state.risk_capture()
    };
    fn cuLaunchKernel(
        function: usize, blocks: u32, rows: u32, _: u32, threads: u32, _: u32, _: u32,
        shared_bytes: u32, _: usize, params: &*const u64
    ) => {
        let ptx = state.texts[&function].clone();
        let args = args_at(*params, &ptx);
        state.launches.push(Launch { blocks, rows, threads, shared_bytes, ptx, args })
    };
}
