"""Discovery, selection and judging of mutants."""
