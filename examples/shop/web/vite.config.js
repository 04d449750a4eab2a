export default {
  // `semel` is a link into the checkout, where it would find a second copy of React.
  resolve: { dedupe: ["react"] },
  // Its "use client" is for server components, of which there are none here.
  build: {
    rolldownOptions: {
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
};
