import { chmod, copyFile, mkdir, rename, rm, stat } from "node:fs/promises";
import { errorCode, failure } from "../../os/errors.ts";

export interface SharedSettings {
  /** As the user wrote it. */
  shown: string;
  /** Without one, `path` is a folder. */
  bucket?: string;
  path: string;
  write: boolean;
}

/** Where shared entries are kept. No call blocks the thread, so that one which hangs can be left behind. */
export interface Backend {
  /** Throws an error that `isAbsent` knows if there is none, at once or from the stream. */
  read(name: string): Promise<ReadableStream<Uint8Array>>;
  /** Readers see the whole of the file or none of it. */
  write(name: string, file: string): Promise<unknown>;
}

/** The version of the layout. Each file also has the version of its own format. */
const LAYOUT = "v1";

export function isAbsent(error: unknown): boolean {
  return errorCode(error) === "NoSuchKey" || errorCode(error) === "ENOENT";
}

function bucketBackend(bucket: string, prefix: string): Backend {
  const fileOf = (name: string): Bun.S3File =>
    new Bun.S3Client({ bucket, retry: 0 }).file([prefix, LAYOUT, name].filter(Boolean).join("/"));
  return { read: async (name) => fileOf(name).stream(), write: (name, file) => fileOf(name).write(Bun.file(file)) };
}

function folderBackend(top: string, isWritten: boolean): Backend {
  const folder = `${top}/${LAYOUT}`;
  return {
    async read(name) {
      // As when a network disk is not mounted.
      if (!isWritten) await stat(top).catch(() => Promise.reject(failure("there is no such folder")));
      if (!(await stat(`${folder}/${name}`)).isFile()) throw failure(`${name} is not a file`);
      return Bun.file(`${folder}/${name}`).stream();
    },
    async write(name, file) {
      const partial = `${folder}/${crypto.randomUUID()}.partial`;
      await mkdir(folder, { recursive: true });
      try {
        await copyFile(file, partial);
        await chmod(partial, 0o666 & ~process.umask());
        await rename(partial, `${folder}/${name}`);
      } finally {
        await rm(partial, { force: true });
      }
    },
  };
}

export function openBackend({ bucket, path, write }: SharedSettings): Backend {
  return bucket === undefined ? folderBackend(path, write) : bucketBackend(bucket, path);
}
