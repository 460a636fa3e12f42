import type { ChannelSettings } from '../config.ts';
import type { Sink, Transport } from '../transport.ts';
import { bridge } from './bridge.ts';
import { dingtalk } from './dingtalk.ts';
import { feishu } from './feishu.ts';
import { mail } from './mail.ts';

/** It contacts nothing until it is used. */
export function transportFor({ adapter, timeout }: ChannelSettings, sink: Sink): Transport {
  if (!('use' in adapter)) return bridge(adapter, sink, timeout);
  if (adapter.use === 'feishu') return feishu(adapter, sink, timeout);
  return adapter.use === 'mail' ? mail(adapter, sink, timeout) : dingtalk(adapter, sink, timeout);
}

const takeNothing = () => Promise.reject(new Error('This process only checks the settings.'));

export const checkChannel = async (settings: ChannelSettings): Promise<string> =>
  transportFor(settings, { receive: takeNothing, refuse: takeNothing, undelivered() {} }).check();
