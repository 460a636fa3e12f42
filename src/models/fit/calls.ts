// Names, ids and arguments in a form that every provider takes. Each follows from the real one alone, so it survives a restart.
import { hash } from 'node:crypto';
import { isRecord, nestsDeeperThan, parseJson } from '../../base/json.ts';
import { repairArguments } from '../../base/messages/repair.ts';
import { DEEPEST_NESTING } from '../../base/size.ts';
import type { ModelRequest } from '../model.ts';

const LEGAL_NAME = /^[A-Za-z_][\w-]{0,63}$/;
const LEGAL_ID = /^[\w-]{1,40}$/;
const FITTED = /_[0-9a-f]{8}$/;
const ESCAPE = /\\ud[89ab]..\\ud[c-f]..|(?<halfPair>\\ud[89a-f]..)|\\./gi;

export function fitName(name: string): string {
  if (LEGAL_NAME.test(name)) return name;
  const plain = name.replaceAll(/[^\w-]/g, '_').replace(/^(?![A-Za-z_])/, '_');
  // What tells long names apart is mostly at their end.
  const short = plain.length > 55 ? `${plain.slice(0, 20)}_${plain.slice(-34)}` : plain;
  return `${short}_${hash('sha256', name).slice(0, 8)}`;
}

/** The name behind one that the model wrote. It may have seen it on offer, or in an earlier call. */
export function realName(written: string, { tools, messages }: ModelRequest): string {
  if (!FITTED.test(written)) return written;
  const isIt = ({ name }: { name: string }): boolean => fitName(name) === written;
  const pastCalls = messages.values().flatMap((message) => (message.role === 'assistant' && message.calls) || []);
  return (tools.find(isIt) ?? pastCalls.find(isIt))?.name ?? written;
}

/** Mistral takes only nine letters and digits. */
export function fitCallId(id: string, origin: string): string {
  if (/mistral|mixtral/i.test(origin)) {
    return hash('sha256', id, 'base64').replaceAll(/\W/g, '').slice(0, 9);
  }
  return LEGAL_ID.test(id) ? id : `call_${hash('sha256', id).slice(0, 24)}`;
}

/** Some servers parse the arguments of past calls, and would refuse every later request over one bad call. */
export function fitArguments(written: string): string {
  const mended = repairArguments(written);
  if (nestsDeeperThan(mended, DEEPEST_NESTING) || !isRecord(parseJson(mended))) return '{}';
  return mended.replaceAll(ESCAPE, (escape, halfPair) => (halfPair ? '\\ufffd' : escape));
}
