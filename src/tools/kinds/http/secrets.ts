const SECRET_NAME = /key|token|secret|auth|cookie|sig|passw/i;
// Blanking a shorter one would damage ordinary text.
const SHORTEST_SECRET = 8;

/** The values of those headers or query parameters whose names say that they are secret. */
export const secretsAmong = (pairs: Iterable<[name: string, value: string]>): string[] =>
  [...pairs].flatMap(([name, value]) => (SECRET_NAME.test(name) ? [value.replace(/^\w+ /, '')] : []));

/** The steps of a path that look random. A webhook's or a bot's address holds its key as one. */
export const keysInPath = (path: string): string[] =>
  path.split('/').filter((step) => /^[\w:.~=-]{20,}$/.test(step) && /\d.*\d/.test(step));

/** Services quote what they were sent, above all in errors, and neither the model nor the journal may see it. */
export function blank(text: string, secrets: readonly string[]): string {
  const spellings = secrets
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .flatMap((secret) => {
      const inJson = JSON.stringify(secret).slice(1, -1);
      return [secret, encodeURIComponent(secret), inJson, inJson.replaceAll('/', '\\/')];
    });
  return [...new Set(spellings)].reduce((rest, spelling) => rest.replaceAll(spelling, '***'), text);
}
