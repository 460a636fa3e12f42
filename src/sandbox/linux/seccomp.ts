// Classic BPF programs for seccomp.
import { constants } from 'node:os';

const SYSCALLS = {
  x64: { audit: 0xc000_003e, socket: 41, exec: [59, 322], kernel: [101, 248, 249, 250, 298, 311, 321, 323, 425] },
  arm64: { audit: 0xc000_00b7, socket: 198, exec: [221, 281], kernel: [117, 217, 218, 219, 241, 271, 280, 282, 425] },
};

const [LOAD, IF_EQUAL, IF_AT_LEAST, RETURN] = [0x20, 0x15, 0x35, 0x06];
const [NUMBER_AT, ARCHITECTURE_AT, FIRST_ARGUMENT_AT] = [0, 4, 16];
const [ALLOW, REFUSE] = [0x7fff_0000, 0x0005_0000 | constants.errno.EPERM];
const X32_BIT = 0x4000_0000;
// IPv4, IPv6 and netlink. Others, such as vsock, lead out of a network namespace.
const SOCKET_FAMILIES = [2, 10, 16];
const UNIX = 1;

type Step = [code: number, value: number, skipIfTrue?: number, skipIfFalse?: number];

const returnIf = (test: number, value: number, verdict: number): Step[] => [
  [test, value, 0, 1],
  [RETURN, verdict],
];

function assemble(steps: Step[]): Buffer {
  const program = Buffer.alloc(8 * steps.length);
  for (const [index, [code, value, skipIfTrue = 0, skipIfFalse = 0]] of steps.entries()) {
    program.set([code, 0, skipIfTrue, skipIfFalse], 8 * index);
    program.writeUInt32LE(value, 8 * index + 4);
  }
  return program;
}

/**
 * `base` refuses ptrace, the kernel's keyrings, perf, process_vm_writev, bpf, userfaultfd, io_uring and odd sockets.
 * `readOnly` refuses Unix sockets too, since a read-only mount does not keep a tool from a server's socket file.
 * There are none for a processor whose numbers we do not know.
 */
export function seccompFilters(): { base: Buffer; readOnly: Buffer; exec: Buffer } | undefined {
  if (process.arch !== 'x64' && process.arch !== 'arm64') return undefined;
  const { audit, socket, exec, kernel } = SYSCALLS[process.arch];
  // The same calls have other numbers under the 32-bit conventions, so those are refused whole.
  const refusing = (numbers: number[]): Step[] => [
    [LOAD, ARCHITECTURE_AT],
    [IF_EQUAL, audit, 1, 0],
    [RETURN, REFUSE],
    [LOAD, NUMBER_AT],
    ...returnIf(IF_AT_LEAST, X32_BIT, REFUSE),
    ...numbers.flatMap((number) => returnIf(IF_EQUAL, number, REFUSE)),
  ];
  const withSockets = (families: number[]): Buffer =>
    assemble([
      ...refusing(kernel),
      [IF_EQUAL, socket, 1, 0],
      [RETURN, ALLOW],
      [LOAD, FIRST_ARGUMENT_AT],
      ...families.flatMap((family) => returnIf(IF_EQUAL, family, ALLOW)),
      [RETURN, REFUSE],
    ]);
  return {
    base: withSockets([UNIX, ...SOCKET_FAMILIES]),
    readOnly: withSockets(SOCKET_FAMILIES),
    exec: assemble([...refusing(exec), [RETURN, ALLOW]]),
  };
}
