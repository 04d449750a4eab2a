export * from "semel";
export * from "semel/react";
