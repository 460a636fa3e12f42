import type { NextConfig } from 'next';

export default { serverExternalPackages: ['longrein'] } satisfies NextConfig;
