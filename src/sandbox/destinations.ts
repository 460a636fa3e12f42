// The allow-list of hosts.
import { fitsWildcard } from '../base/wildcard.ts';

/** `host` may start with `*.`. Without a `port`, it stands for the two ports of the web. */
export type Destination = { host: string; port?: number };

const WEB_PORTS = [80, 443];

/** Reads `host` or `host:port`, and spells the host as a URL would. */
export function parseDestination(text: unknown): Destination | undefined {
  const [, wildcard = '', name, port] =
    (typeof text === 'string' && /^(\*\.)?([^\s/:@*?#\\[\]]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i.exec(text.trim())) || [];
  const host = name && URL.parse(`http://${name}`)?.hostname.replaceAll(/^\[|[\].]$/g, '');
  if (!host) return undefined;
  if (port === undefined) return { host: wildcard + host };
  return Number(port) > 0 && Number(port) < 2 ** 16 ? { host: wildcard + host, port: Number(port) } : undefined;
}

export const portsOf = ({ port }: Destination): number[] => (port === undefined ? WEB_PORTS : [port]);

export const showHost = (host: string): string => (host.includes(':') ? `[${host}]` : host);

export const allowing = (list: readonly Destination[], host: string, port: number): Destination[] =>
  list.filter((each) => fitsWildcard(each.host, host) && portsOf(each).includes(port));
