import { describeApi } from '../../src/app/server/openapi.ts';
import { ROUTES } from '../../src/app/server/routes/routes.ts';

export const openApiDocument = () => `${JSON.stringify(describeApi(ROUTES, ''), null, 2)}\n`;
