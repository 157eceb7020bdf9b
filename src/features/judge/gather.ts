import { basename } from "node:path";
import { limitTo } from "../../os/limit.ts";
import { sweepLeftOvers } from "../../replicas/remove.ts";
import { allFinished } from "../../workspace/git/git.ts";
import type { Replica } from "../../workspace/records.ts";
import { snapshot } from "../../workspace/snapshot/snapshot.ts";
import { type Candidate, textCandidate } from "./candidate.ts";
import { patchCandidate, replicaCandidate, type Workbench } from "./change-candidates.ts";

export interface NamedFile {
  name: string;
  path: string;
  content: Uint8Array;
}

export interface Sources {
  answers: NamedFile[];
  patches: NamedFile[];
  replicas: Replica[];
}

/** `bench` is needed only for patches and replicas. */
export async function gather(sources: Sources, bench: Workbench | undefined, jobs: number): Promise<Candidate[]> {
  const { patches, replicas } = sources;
  const answers = sources.answers.map(({ name, path, content }) => textCandidate(name, basename(path), content));
  if (!bench) return answers;
  await sweepLeftOvers(bench.repo);
  const base = patches.length > 0 ? (await snapshot(bench.repo)).commit : "";
  const inTurn = limitTo(jobs);
  const changes = await allFinished([
    ...patches.map(({ name, content }) => inTurn(() => patchCandidate(bench, name, content, base))),
    ...replicas.map((replica) =>
      inTurn(() => replicaCandidate(bench, { name: replica.name, kind: "replica" }, replica)),
    ),
  ]);
  return [...answers, ...changes];
}
