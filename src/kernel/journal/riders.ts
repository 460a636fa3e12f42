// A plug-in's writes that ride in the journal's own commits, and so cost no round trip and no commit of their own.

/**
 * One statement for both dialects, without parameters. It reads the table `rides`, which has these columns and the rows
 * of all sessions in the commit, and ends in `RETURNING`. Rows that sessions share are to be written in a fixed order.
 */
export type Rider = { name: string; columns: Record<string, 'text' | 'number' | 'bytes'>; statement: string };

export type Ride = { rider: Rider; row: Record<string, string | number | Uint8Array | null> };

/**
 * All that the statement returned, also for other sessions' rows. A row is written at most once. One that has `missed`
 * surely was not, and of an `unknown` one the answer was lost.
 */
export type RideOutcome<Row = unknown> = Row[] | 'missed' | 'unknown';
