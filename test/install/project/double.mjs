export default ({ n }) => ({ doubled: 2 * n });
