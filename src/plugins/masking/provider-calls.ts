import type { ProviderCall } from '../../base/messages/message.ts';

const IS_OPAQUE = /^encrypted/;

/** What the provider has encrypted may look like a secret, and is refused if one character changes. */
export function maskProviderCall(call: ProviderCall, mask: <T>(data: T) => T): ProviderCall {
  const opaque: unknown[] = [];
  const readable = JSON.stringify({ arguments: call.arguments, result: call.result }, (key, value: unknown) =>
    IS_OPAQUE.test(key) ? opaque.push(value) - 1 : value,
  );
  const masked = JSON.parse(JSON.stringify(mask(JSON.parse(readable))), (key, value: unknown) =>
    IS_OPAQUE.test(key) ? opaque[value as number] : value,
  ) as Partial<ProviderCall>;
  return { ...call, ...masked };
}
