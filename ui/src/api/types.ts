export type * from "../../../sdks/typescript/src/generated/types";
