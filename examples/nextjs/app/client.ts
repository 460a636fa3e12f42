import { createClient } from 'longrein/client';

/** The visitor's cookie signs each request in. */
export const client = createClient({ url: '/api/agents', retries: 1 });

export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join('-');
