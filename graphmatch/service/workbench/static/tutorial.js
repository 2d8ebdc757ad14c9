// The tutorial. Answers are checked on the practice cluster, and the progress stays in this browser.
// Parameters: lesson, text, run and tab.

import { formatAddress, recallAddress, rememberAddress, setParameters } from "./address.js";
import { fetchText } from "./api.js";
import { createUndoButton, renderEditor, renderRunButton, syncControls } from "./controls.js";
import { fillElement, h, renderButton, renderCode } from "./dom.js";
import { renderExplanation } from "./explanation.js";
import { awaitEntries, createResultPanel } from "./outcomes.js";
import { readRoute } from "./store.js";

const renderElements = (elements) =>
  elements.map((element) => (typeof element === "string" ? element : h(element[0], null, renderElements(element.slice(1)))));
const isPassed = ({ number }) => localStorage.getItem(`lesson ${number} passed`) !== null;
const getLessonAddress = ({ number }) => recallAddress(`lesson ${number}`, formatAddress("tutorial", { lesson: number }));

export function createTutorialView() {
  const [status, menu, page] = [h("div", { class: "status" }), h("nav", { class: "steps", "aria-label": "Lessons" }), h("div", { class: "lesson" })];
  const element = h("section", { class: "tutorial" }, status, menu, page);
  const pagesByNumber = new Map();

  function update(parameters) {
    const entry = readRoute("workbench/lessons");
    if (!awaitEntries(element, status, [entry])) return;
    const lessons = entry.value;
    const lesson = lessons[parameters.lesson - 1];
    if (!lesson) return setParameters({ lesson: (lessons.find((each) => !isPassed(each)) ?? lessons[0]).number });
    rememberAddress(`lesson ${lesson.number}`);
    if (!pagesByNumber.has(lesson.number)) pagesByNumber.set(lesson.number, createLessonPage(lesson, lessons[lesson.number]));
    const { children, update: updateLesson } = pagesByNumber.get(lesson.number);
    const isNewLesson = page.inputs && page.inputs[0] !== lesson.number;
    fillElement(page, [lesson.number], () => children);
    if (isNewLesson) page.querySelector("h2").focus();
    syncControls(page);
    updateLesson();
    fillElement(menu, [lesson.number, ...lessons.map(isPassed)], () => lessons.map((each) =>
      h("a", { href: each === lesson ? null : getLessonAddress(each), "aria-current": each === lesson && "step" },
        h("b", { class: isPassed(each) && "passed" }, isPassed(each) ? "✓" : each.number), each.title)));
  }

  return { element, update };
}

function createLessonPage(lesson, next) {
  const result = createResultPanel("Checking… The first check starts the practice cluster, which takes some seconds.");
  const editor = renderEditor("Your answer", lesson.example, result.submit, 6);
  const [undoButton, replaceText] = createUndoButton();

  async function checkAnswer(input) {
    const verdict = JSON.parse(await fetchText(`workbench/lessons/${lesson.number}`, input));
    if (verdict.passed) localStorage.setItem(`lesson ${lesson.number} passed`, "yes");
    return verdict;
  }

  function renderLessonVerdict(verdict) {
    const nextLink = next
      ? h("a", { href: getLessonAddress(next) }, `Next: ${next.title} →`)
      : h("a", { href: "#playground" }, "That was the last lesson. Try your own cluster in the playground →");
    return [
      h("div", { class: `verdict ${verdict.passed ? "passed" : ""}`, role: "status" },
        h("h3", null, verdict.passed ? "Correct." : "Not yet."),
        verdict.job && h("ul", null, verdict.findings.map(({ met, text }) =>
          h("li", null, h("b", { class: met ? "good" : "bad" }, met ? "✓ " : "✗ "), text))),
        verdict.passed && nextLink),
      renderExplanation(verdict),
    ];
  }

  function update() {
    const input = { request: editor.value };
    result.update({ input, editor, call: () => checkAnswer(input), buildContent: renderLessonVerdict, followsCluster: false });
  }

  const renderCollapsible = (title, content) => h("details", null, h("summary", null, title), content);
  const children = [
    h("article", null, h("h2", { tabindex: -1 }, `${lesson.number}. ${lesson.title}`), renderElements(lesson.text),
      h("h3", null, "Try it"), renderElements(lesson.task), renderCollapsible("Hint", renderElements(lesson.hint)), renderCollapsible("Solution", renderCode(lesson.solution))),
    h("div", { class: "result" }, h("h2", null, "Your answer"), editor,
      h("div", { class: "bar" }, renderRunButton("Check", result.submit),
        renderButton("Back to the example", () => replaceText({ text: null, run: null })), undoButton),
      result.element),
  ];
  return { children, update };
}
