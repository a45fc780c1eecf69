// Undo and Redo. A state is the layout with its checks, whether the designer or the form below it made it.
export class History {
  #states = [];
  #now = -1;

  // `restore` gets a function that picks the state, since earlier edits may still be on their way.
  constructor(restore) {
    const go = (step) => () => restore(() => this.#states[this.#now + step] && [this.#states[this.#now + step], () => (this.#now += step)]);
    this.undo = go(-1);
    this.redo = go(1);
  }

  get canUndo() {
    return this.#now > 0;
  }

  get canRedo() {
    return this.#now < this.#states.length - 1;
  }

  get state() {
    return this.#states[this.#now];
  }

  record({ layout, design }) {
    const state = { layout, design };
    if (JSON.stringify(state) !== JSON.stringify(this.state)) this.#states.splice(++this.#now, Infinity, state);
  }
}
