export { apiKeyOf, type Vendor, VENDORS } from '../../src/models/vendors.ts';
