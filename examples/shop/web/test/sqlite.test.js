import { join } from "node:path";
import { tellStories } from "./stories.js";
import { ROOT, visit } from "./visit.js";

tellStories((t) => visit(t, join(ROOT, "target/debug/shop"), []));
