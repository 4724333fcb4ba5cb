// Stands in for an optional package that Scenes imports.
module.exports = { useAssistant: () => ({ isAvailable: false }) };
