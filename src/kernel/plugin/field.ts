// The schemas that users get as `field`, for their plug-ins' config keys.
export {
  count,
  durationMs,
  flag,
  flagOr,
  fn,
  listOf,
  money,
  name,
  number,
  oneOf,
  readAs,
  text,
  timeoutMs,
} from '../../base/config/fields.ts';
