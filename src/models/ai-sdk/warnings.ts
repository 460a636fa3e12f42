import type { SharedV4Warning } from '@ai-sdk/provider';
import { LRUCache } from 'lru-cache';
import type { Log } from '../../base/log.ts';

/** Some warnings quote the part of the conversation that they are about, after a colon. */
const QUOTED_PART = /: [{[].*/s;

function describe(warning: SharedV4Warning): string {
  if (warning.type === 'other') return warning.message.replace(QUOTED_PART, '.');
  if (warning.type === 'deprecated') return `${warning.setting} is deprecated. ${warning.message}`;
  const fate = warning.type === 'unsupported' ? 'is not supported' : 'was adapted';
  return `${warning.feature} ${fate}. ${warning.details ?? ''}`.trim();
}

/** Logs each distinct warning about one model once. */
export function warningLog(origin: string, log: Log): (warning: SharedV4Warning) => void {
  const seen = new LRUCache<string, true>({ max: 200 });
  return (warning) => {
    const message = `${origin}: ${describe(warning)}`;
    if (seen.get(message)) return;
    seen.set(message, true);
    log({ level: 'warn', code: 'model_warning', message });
  };
}
