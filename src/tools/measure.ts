// What a batch of calls costs this process and the processes under it, such as confined tools.
import { readdirSync, readFileSync } from 'node:fs';

export type Measurement = {
  calls: number;
  failures: number;
  concurrency: number;
  /** Of the calls that succeeded. */
  latencyMs: { p50: number; p95: number; max: number };
  cpuMsPerCall: number;
  /** Above what was in use before the first call. */
  peakMemoryMb: number;
  tags: ('cpu-heavy' | 'io-bound' | 'low-latency')[];
};

const HEAVY_CPU_MS = 20;
const LOW_LATENCY_MS = 50;
const SAMPLE_EVERY_MS = 50;
// The unit of times in /proc, which is the same on every Linux.
const MS_PER_TICK = 10;

type Use = { cpuMs: number; bytes: number };

/** Nothing where there is no /proc, or when the process has just ended. */
function useOfProcess(pid: string): Use {
  try {
    const read = (file: string): string => readFileSync(`/proc/${pid}/${file}`, 'utf8');
    const stat = read('stat');
    const [user = 0, system = 0, ...ofEnded] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12, 16).map(Number);
    const isSelf = pid === 'self';
    const own = {
      cpuMs: MS_PER_TICK * ofEnded.reduce((a, b) => a + b, isSelf ? 0 : user + system),
      bytes: isSelf ? 0 : 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(read('status'))?.[1] ?? 0),
    };
    const children = readdirSync(`/proc/${pid}/task`).flatMap(
      (task) => read(`task/${task}/children`).match(/\d+/g) ?? [],
    );
    return children.map(useOfProcess).reduce((a, b) => ({ cpuMs: a.cpuMs + b.cpuMs, bytes: a.bytes + b.bytes }), own);
  } catch {
    return { cpuMs: 0, bytes: 0 };
  }
}

function useNow(): Use {
  const { user, system } = process.cpuUsage();
  const below = useOfProcess('self');
  return { cpuMs: (user + system) / 1000 + below.cpuMs, bytes: process.memoryUsage.rss() + below.bytes };
}

export function tagsFor({
  latencyMs,
  cpuMsPerCall,
}: Pick<Measurement, 'latencyMs' | 'cpuMsPerCall'>): Measurement['tags'] {
  if (cpuMsPerCall >= HEAVY_CPU_MS && cpuMsPerCall >= latencyMs.p50 / 20) return ['cpu-heavy'];
  return latencyMs.p95 < LOW_LATENCY_MS ? ['low-latency'] : ['io-bound'];
}

const rounded = (value: number): number => Math.round(value * 10) / 10;

/** The first call warms up and is not counted. If it fails, or all others do, that error is thrown. */
export async function measure(
  call: (index: number) => Promise<unknown>,
  { calls, concurrency }: { calls: number; concurrency: number },
): Promise<Measurement> {
  const idle = useNow();
  await call(0);
  const warm = useNow();
  let peakBytes = warm.bytes;
  const sample = (): number => (peakBytes = Math.max(peakBytes, useNow().bytes));
  const sampler = setInterval(sample, SAMPLE_EVERY_MS);

  const times: number[] = [];
  const errors: unknown[] = [];
  let started = 0;
  async function work(): Promise<void> {
    while (started < calls) {
      const startMs = performance.now();
      await call(started++).then(
        () => times.push(performance.now() - startMs),
        (error: unknown) => errors.push(error),
      );
      // A tool that blocks the thread gives the sampler no turn.
      peakBytes = Math.max(peakBytes, process.memoryUsage.rss());
    }
  }
  await Promise.all(Array.from({ length: Math.min(concurrency, calls) }, work));
  clearInterval(sampler);
  if (times.length === 0) throw errors[0];

  times.sort((a, b) => a - b);
  const at = (share: number): number => rounded(times[Math.ceil(share * times.length) - 1] ?? 0);
  const cost = {
    latencyMs: { p50: at(0.5), p95: at(0.95), max: at(1) },
    cpuMsPerCall: rounded(Math.max(0, useNow().cpuMs - warm.cpuMs) / calls),
    peakMemoryMb: rounded(Math.max(0, sample() - idle.bytes) / 2 ** 20),
  };
  return { calls, failures: errors.length, concurrency, ...cost, tags: tagsFor(cost) };
}
