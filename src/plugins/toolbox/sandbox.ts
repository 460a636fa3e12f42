import { hideProject } from '../../sandbox/secrets.ts';
import { defineFeature } from '../../kernel/plugin/plugin.ts';

export const sandbox = defineFeature({
  configure:
    ({ deployment, source }) =>
    () => ({ close: hideProject(deployment.store, source.folder) }),
});
