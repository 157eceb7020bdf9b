/** Holes to plant in the tracer, each of which the trial must find: a file, its text, and what replaces that. */
export const HOLES: Record<string, [file: string, text: string, broken: string]> = {
  listings: ["memo/trace/calls.ts", "if (folder) this.footprint.list(folder);", ""],
  absences: ["memo/trace/conclude.ts", "!path.has(USE.looked) ||", "path.kind === KIND.absent ||"],
  links: ["memo/trace/footprint.ts", "this.use(link, USE.read);", ""],
  descriptors: ["memo/trace/calls.ts", "argument.folder < 0 ? AT_FDCWD : call.integer(argument.folder)", "AT_FDCWD"],
};
