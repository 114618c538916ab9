// Builds the form controls for recipe parameters from their JSON Schema.

/**
 * @typedef {object} Schema
 * @property {string | string[]} [type]
 * @property {string} [description]
 * @property {string} [const]
 * @property {number} [minimum]
 * @property {number} [maximum]
 * @property {Schema[]} [oneOf]
 * @property {Schema[]} [anyOf]
 * @property {Record<string, Schema>} [properties]
 */
/** @typedef {{ id: string, op: string, schema: Schema, values: Record<string, unknown> }} Table */

/** The parameters that have no form control, because each is a file path or the id of its table. */
const READ_ONLY_PARAMETERS = ["load.path", "tileset.image", "kind.name"];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean>} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, properties).append(...children);
  return element;
}

/** Formats `value` in the syntax of `--set`. @param {unknown} value @returns {string} */
export function formatValue(value, isNested = false) {
  if (Array.isArray(value)) return `[${value.map((item) => formatValue(item, true)).join(", ")}]`;
  if (value === null || value === undefined) return "";
  if (typeof value === "object") {
    const formatKey = (/** @type {string} */ name) => (/^\w+$/.test(name) ? name : JSON.stringify(name));
    const members = Object.entries(value).map(([name, member]) => `${formatKey(name)} = ${formatValue(member, true)}`);
    return `{ ${members.join(", ")} }`;
  }
  return isNested ? JSON.stringify(value) : String(value);
}

/** Returns a slider's min, max and step. The range is that of `schema` if narrow, or else up to 4 times `value`. */
function computeSliderRange(
  /** @type {Schema} */ schema,
  /** @type {number} */ value,
  /** @type {boolean} */ isInteger,
) {
  const [minimum, maximum] = [schema.minimum ?? 0, schema.maximum ?? Number.POSITIVE_INFINITY];
  const isNarrowRange = maximum - minimum <= (isInteger ? 32 : 1);
  const extent = isInteger ? Math.max(4 * value, 16) : 4 * Math.abs(value) || 1;
  const [min, max] = isNarrowRange
    ? [minimum, maximum]
    : [Math.max(minimum, value < 0 ? -extent : 0), Math.min(maximum, extent)];
  const step = isInteger ? 1 : 10 ** Math.floor(Math.log10((max - min) / 200));
  return { min: String(min), max: String(max), step: step.toFixed(12) };
}

/** Creates the input elements of one parameter, which all show the same value. */
function createInputs(/** @type {Schema} */ parameterSchema, /** @type {unknown} */ value) {
  const schema = { ...parameterSchema, ...parameterSchema.anyOf?.[0] };
  const types = [schema.type].flat();
  const choices = schema.oneOf?.filter((choice) => choice.type !== "null");
  // An enum with a data-carrying variant is edited as text.
  if (choices?.every((choice) => choice.const !== undefined)) {
    const options = choices.map((choice) =>
      createElement("option", { title: choice.description ?? "" }, choice.const ?? ""),
    );
    return [createElement("select", {}, ...(value === undefined ? [createElement("option")] : []), ...options)];
  }
  if (types.includes("boolean")) return [createElement("input", { type: "checkbox" })];
  const text = createElement("input", { spellcheck: false });
  return typeof value === "number"
    ? [createElement("input", { type: "range", ...computeSliderRange(schema, value, types.includes("integer")) }), text]
    : [text];
}

/**
 * Creates the panel of one step or table. `overrides` maps each edited `ID.PARAM` to the text that was entered.
 * @param {Table} table
 * @param {Map<string, string>} overrides
 * @param {() => void} onChange
 */
export function createPanel({ id, op, schema, values }, overrides, onChange) {
  const summary = createElement("summary", { title: schema.description ?? "" }, id === op ? id : `${id} (${op})`);
  const details = createElement("details", {}, summary);
  details.dataset.id = id;
  for (const [name, parameter] of Object.entries(schema.properties ?? {})) {
    if (READ_ONLY_PARAMETERS.includes(`${op}.${name}`)) continue;
    const key = `${id}.${name}`;
    const recipeText = formatValue(values[name]);
    const inputs = createInputs(parameter, values[name] ?? undefined);
    const row = createElement(
      "div",
      { className: "row", title: parameter.description ?? "" },
      createElement("label", { htmlFor: key }, name),
      ...inputs,
    );
    inputs[0].id = key;
    const updateInputs = () => {
      const text = overrides.get(key) ?? recipeText;
      for (const input of inputs) Object.assign(input, { value: text, checked: text === "true", ariaLabel: key });
      row.classList.toggle("changed", overrides.has(key));
    };
    for (const input of inputs) {
      input.addEventListener(input.type === "range" ? "input" : "change", () => {
        const text =
          input instanceof HTMLInputElement && input.type === "checkbox" ? String(input.checked) : input.value.trim();
        if (text === recipeText || text === "") overrides.delete(key);
        else overrides.set(key, text);
        updateInputs();
        onChange();
      });
    }
    updateInputs();
    details.append(row);
  }
  return details;
}
