/** Next.js calls this as it starts, so the worker takes up interrupted runs before any request comes. */
export async function register() {
  if (process.env.NEXT_RUNTIME === 'nodejs') await (await import('./harness')).getHarness();
}
