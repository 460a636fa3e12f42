import { VENDORS } from '../../src/models/vendors.ts';
import { code, page, table } from './markdown.js';

const codes = (...names) => names.filter(Boolean).map(code).join(' or ');

export const providersPage = () =>
  page(
    'Providers',
    '[Models](../models.md#providers) says how to name one, and how to set up Azure and Bedrock.',
    table(
      ['Provider', 'Key', 'Base URL', 'Variable that replaces the URL', 'Model that `init` proposes'],
      Object.entries(VENDORS).map(([name, vendor]) => [
        code(name),
        codes(vendor.keyVariable, vendor.otherKeyVariable),
        codes(vendor.baseUrl),
        codes(vendor.baseUrlVariable),
        code(vendor.starterModel),
      ]),
    ),
  );
