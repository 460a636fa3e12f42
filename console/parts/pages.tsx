// A list that pages to its end.
import useSWRInfinite from 'swr/infinite';
import { RETRYING } from '../api.ts';
import { t } from '../words.ts';

/** `next` is whatever asks for the following page: a cursor, an id or an offset. The last page has none. */
export type Page<Row, Cursor> = { rows: Row[]; next?: Cursor };

/** `key` names the list and its filters. With `null`, nothing is asked. */
export function usePages<Row, Cursor = string>(
  key: readonly unknown[] | null,
  fetchPage: (cursor: Cursor | undefined) => Promise<Page<Row, Cursor>>,
  refreshInterval = 0,
) {
  const { data, error, size, setSize, mutate } = useSWRInfinite<Page<Row, Cursor>, Error>(
    (_, before: Page<Row, Cursor> | null) =>
      !key || (before && before.next === undefined) ? null : [key, before?.next],
    ([, cursor]: [unknown, Cursor | undefined]) => fetchPage(cursor),
    {
      ...RETRYING,
      refreshInterval,
      revalidateAll: refreshInterval > 0,
      revalidateOnFocus: false,
      dedupingInterval: 200,
    },
  );
  return {
    data: data?.flatMap(({ rows }) => rows),
    error,
    mutate: () => mutate(),
    hasMore: data?.at(-1)?.next !== undefined,
    isLoadingMore: !error && size > (data?.length ?? 0),
    more: () => void setSize((data?.length ?? 0) + 1),
  };
}

export const More = ({ of }: { of: { hasMore: boolean; isLoadingMore: boolean; more: () => void } }) =>
  of.hasMore && (
    <button type="button" className="more" aria-disabled={of.isLoadingMore} onClick={of.more}>
      {t('Show more', '显示更多')}
    </button>
  );
