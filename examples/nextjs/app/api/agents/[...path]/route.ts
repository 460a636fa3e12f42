import { cookies } from 'next/headers';
import { getHarness } from '../../../../harness';

async function authenticate() {
  const id = (await cookies()).get('visitor')?.value;
  return id ? { id } : null;
}

let handler: ((request: Request) => Promise<Response>) | undefined;

async function handle(request: Request) {
  handler ??= (await getHarness()).handler({ basePath: '/api/agents', authenticate });
  return handler(request);
}

export { handle as DELETE, handle as GET, handle as POST };
